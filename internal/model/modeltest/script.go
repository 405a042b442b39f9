// Package modeltest is a scripted stand-in for a model provider. It serves all three APIs on
// loopback and refuses what the real services refuse.
//
// It is stricter in two ways, so that mistakes show: reasoning must always come back with its calls,
// and on Messages every model binds its thinking to the history ahead of it.
package modeltest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/usage"
)

// Script plays the model. It may be called concurrently, and one that keeps no state also
// serves resumed and parallel agents.
type Script func(Conversation) Turn

// Conversation is a request that the Server accepted, in the same form whatever its API.
type Conversation struct {
	API           model.API
	Model, System string
	Effort        string
	Tools         []model.Tool
	// Messages has neighbours of one role merged, and no Native.
	Messages []model.Message
	// Attempt counts earlier requests with the same Body, so a Script can fail just the first.
	Attempt int
	Body    []byte
	Header  http.Header

	// prompt is what a provider caches, as it was sent: model, system and tools, then each message or item.
	prompt []json.RawMessage
}

// Turn counts the assistant's turns so far.
func (c Conversation) Turn() int {
	n := 0
	for _, m := range c.Messages {
		if m.Role == model.Assistant {
			n++
		}
	}
	return n
}

// Task is the text of the first message.
func (c Conversation) Task() string { return c.Messages[0].Text }

var (
	stepHeading = regexp.MustCompile(`(?m)^# Your step: (\S+)$`)
	itemQuote   = regexp.MustCompile(`(?s)<item>\n(.*?)\n</item>`)
)

// Step is the Blueprint's step that the agent was briefed for, and its item if it has one.
func (c Conversation) Step() (step, item string) {
	if found := stepHeading.FindStringSubmatch(c.Task()); found != nil {
		step = found[1]
	}
	if found := itemQuote.FindStringSubmatch(c.Task()); found != nil {
		item = found[1]
	}
	return step, item
}

// LastText is the text of the last message, which is the user's.
func (c Conversation) LastText() string { return c.Messages[len(c.Messages)-1].Text }

// LastResults answers the calls of the assistant's latest turn.
func (c Conversation) LastResults() []model.Result { return c.Messages[len(c.Messages)-1].Results }

// Extends reports whether the model, system prompt, tools and messages of an earlier request
// are all repeated here, byte for byte.
func (c Conversation) Extends(earlier Conversation) bool {
	n := len(earlier.prompt)
	return n <= len(c.prompt) && slices.EqualFunc(c.prompt[:n], earlier.prompt, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
}

// Turn is the model's answer, or the way that it fails.
type Turn struct {
	Reasoning, Text string
	Calls           []model.Call
	// Tokens replaces the Server's own count, which is a token for four bytes.
	Tokens *usage.Tokens

	// CutOff ends the turn at the output limit, halfway through its last call, text or reasoning.
	CutOff bool
	// Refuse ends the turn as declined.
	Refuse bool
	// Stall goes silent halfway through the stream, until the client hangs up.
	Stall bool
	// Drop ends the response cleanly, halfway through the stream.
	Drop bool
	// Error is sent in place of the turn.
	Error *Error
}

func (t Turn) broken() bool { return t.Error != nil || t.Stall || t.Drop }

// Error is a provider's failure, which the Server words as its API would.
type Error struct {
	Status int
	// Code is the provider's own, such as insufficient_quota or enforced_spend_limit_reached.
	Code, Message string
	// Param names the parameter at fault, on OpenAI's APIs.
	Param string
	// RetryAfter is sent in seconds, with a fraction if it has one.
	RetryAfter time.Duration
	// MidStream sends the error as an event halfway through the turn, under status 200.
	MidStream bool
}

// Call is a call for a Turn. The Server gives it an id. A custom tool's input is free text.
func Call(name, inputJSON string) model.Call { return model.Call{Name: name, Input: inputJSON} }

// Sequence plays one Turn for each turn of a conversation, and then repeats the last.
func Sequence(turns ...Turn) Script {
	return func(c Conversation) Turn { return turns[min(c.Turn(), len(turns)-1)] }
}
