package model

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/openai/openai-go/v3/option"
)

// openAIOptions configure a service directly, because openai.NewClient would add the key,
// organization and headers that it finds in the environment.
func openAIOptions(url, key string, t *transport) []option.RequestOption {
	opts := []option.RequestOption{option.WithBaseURL(url), option.WithHTTPClient(t), option.WithMaxRetries(0)}
	if key != "" {
		opts = append(opts, option.WithAPIKey(key))
	}
	return opts
}

// rawSchema sends a Tool's schema as written. The SDK's own field is a map, which would reorder
// the properties, and models write arguments in the order that they are declared.
func rawSchema(tool Tool) map[string]any { return map[string]any{"parameters": tool.Schema} }

// digest fits a cache key of any length into the API's 64 characters.
func digest(key string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(key))) }

// markedText says in words that a call failed, as OpenAI's APIs have no field for it.
func (r Result) markedText() string {
	if r.Failed {
		return "[error] " + r.Text
	}
	return r.Text
}

func (i Image) base64() string { return base64.StdEncoding.EncodeToString(i.Data) }

func (i Image) dataURL() string { return "data:" + i.MediaType + ";base64," + i.base64() }
