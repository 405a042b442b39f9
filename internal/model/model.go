// Package model calls language models through one conversation format, over three APIs.
package model

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/devboxes/devboxes/internal/usage"
)

// API is the protocol that a provider speaks.
type API string

// The supported APIs.
const (
	Messages  API = "messages"
	Responses API = "responses"
	Chat      API = "chat"
)

// Endpoint says where a provider is. Nothing is ever read from the environment.
type Endpoint struct {
	API API
	// URL is the base URL, in any form that [BaseURL] accepts. Empty means the API's own maker.
	URL string
	// Key may be empty for a server that asks for none.
	Key string
	// HTTP makes the connections; nil means [http.DefaultClient]. Redirects are never followed.
	HTTP *http.Client
}

// Client completes a conversation. It is safe for concurrent use.
type Client interface {
	// Complete streams one assistant turn, retrying what can be retried. It never returns part of a turn.
	Complete(ctx context.Context, req Request) (Reply, error)
}

// ErrOverflow means that the conversation no longer fits the model's context window.
var ErrOverflow = errors.New("the conversation is too long for the model")

// Request is a conversation so far. Equal prefixes give equal bytes on the wire, so caches hit.
type Request struct {
	Model string
	// Effort is low, medium, high, xhigh or max. Empty leaves it to the model.
	Effort   string
	System   string
	Tools    []Tool
	Messages []Message
	// MaxTokens limits the reply, reasoning included. Zero picks a limit that suits the model.
	MaxTokens int64
	// CacheKey names the conversation, for providers that route by it.
	CacheKey string
	// OnRetry, if set, hears of each failed attempt and the wait before the next.
	OnRetry func(cause error, wait time.Duration)
}

// Tool is something that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Role says who wrote a Message.
type Role string

// The two sides of a conversation.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn. It is stored in checkpoints, so its JSON form is a released format.
type Message struct {
	Role Role   `json:"role"`
	Text string `json:"text,omitempty"`
	// Results answers every call of the turn before. User turns only.
	Results []Result `json:"results,omitempty"`
	// Calls are the tools to run. Assistant turns only.
	Calls []Call `json:"calls,omitempty"`
	// Native is an assistant turn as its API wants it back, with its reasoning intact.
	// Without it, or for another model, the turn is rebuilt from Text and Calls.
	Native json.RawMessage `json:"native,omitempty"`
}

// Call is a request to run a tool.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Input is the model's own text, which need not be valid JSON.
	Input string `json:"input"`
}

// Result answers a Call.
type Result struct {
	CallID string `json:"call_id"`
	Text   string `json:"text"`
	Image  *Image `json:"image,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

// Image is a PNG, JPEG, GIF or WebP file.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// Stop says why a turn ended.
type Stop string

// The ways that a turn ends.
const (
	// Done is a whole turn, with or without calls.
	Done Stop = "done"
	// CutOff means that the output limit ended the turn, so none of its calls may run.
	// Each still needs a Result.
	CutOff Stop = "cut_off"
	// Refused means that the model or its provider declined.
	Refused Stop = "refused"
)

// Reply is one assistant turn. Its Message is always valid to send back, whatever its Stop.
type Reply struct {
	Message Message
	// Reasoning is the readable part of the model's thinking, for people.
	Reasoning string
	Stop      Stop
	Tokens    usage.Tokens
}
