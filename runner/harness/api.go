package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/model"
)

// api is what the door serves of one provider's API.
type api struct {
	path    string
	request shape
	// required are the fields whose defaults will not do.
	required []string
	// header picks what is passed on.
	header func(http.Header) http.Header
	// limit lowers the output that a checked request asks for.
	limit func(body []byte, tokens int64) []byte
	// results yields the tools' results in a checked request.
	results func(body gjson.Result, yield func(model.Result))
}

// check returns the request to send in place of body, and its weight.
func (a *api) check(body []byte, modelID string, mask func(string) string) ([]byte, int, error) {
	if !utf8.Valid(body) || !json.Valid(body) {
		return nil, 0, errors.New("it is not JSON")
	}
	request, c := gjson.ParseBytes(body), &copier{model: modelID, mask: mask}
	if !request.IsObject() {
		return nil, 0, errors.New("it is not a JSON object")
	}
	c.Grow(len(body))
	if err := a.request(c, request); err != nil {
		return nil, 0, err
	}
	for _, name := range a.required {
		if !gjson.GetBytes(c.Bytes(), name).Exists() {
			return nil, 0, fmt.Errorf("%s is missing", name)
		}
	}
	return c.Bytes(), c.weight, nil
}

// pick returns some of the headers.
func pick(from http.Header, names ...string) http.Header {
	picked := http.Header{}
	for _, name := range names {
		if value := from.Get(name); value != "" {
			picked.Set(name, value)
		}
	}
	return picked
}

// textOf joins the text in content, which is a string or a list of parts.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var text []byte
	for _, part := range content.ForEach {
		text = append(text, part.Get("text").Str...)
	}
	return string(text)
}
