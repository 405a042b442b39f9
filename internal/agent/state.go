package agent

import (
	"errors"
	"fmt"
	"slices"

	"github.com/devboxes/devboxes/internal/model"
)

const stateVersion = 1

// State is an unfinished step. Checkpoints store its JSON form, which is a released format.
//
// The prompt and the tools are frozen in it because providers bind a model's reasoning to the exact
// conversation before it: a later release with other prompts must still send these.
type State struct {
	Version int          `json:"version"`
	System  string       `json:"system"`
	Tools   []model.Tool `json:"tools"`
	// Brief opens the conversation, and opens it again after each compaction.
	Brief string `json:"brief"`
	// Handover is what the latest compaction kept of the work before it.
	Handover    string `json:"handover,omitempty"`
	Compactions int    `json:"compactions,omitempty"`
	// Messages only grows, until a compaction replaces it. It ends with a user turn, unless Pending is set.
	Messages []model.Message `json:"messages"`
	// Measured is the conversation's size in tokens up to its last reply, or 0 if that is unknown.
	Measured int64 `json:"measured,omitempty"`
	// Made counts the calls of connected tools, by a digest of each.
	Made map[string]int `json:"made,omitempty"`
	// Pending is set while an action holds up the calls of the last message.
	Pending *Pending `json:"pending,omitempty"`
}

// Pending is a turn that stopped at an action, as when a person has yet to answer.
type Pending struct {
	// Results are those of the calls that ran before it, in order.
	Results []model.Result `json:"results,omitempty"`
	// Action is kept as it was first made, since what is masked may change in the meantime.
	Action Action `json:"action"`
}

// resumed returns the State that carries s on in a new sandbox. It leaves s as it is.
func (s State) resumed(text string) (State, error) {
	if s.Version != stateVersion {
		return State{}, fmt.Errorf("the saved transcript has version %d and this Runner reads version %d; upgrade the Runner",
			s.Version, stateVersion)
	}
	if len(s.Messages) == 0 {
		return State{}, errors.New("the saved transcript is empty")
	}
	s.Messages = slices.Clone(s.Messages)
	if s.Pending != nil {
		if len(s.Pending.Results) >= len(s.Messages[len(s.Messages)-1].Calls) {
			return State{}, errors.New("the saved transcript waits on a call that it does not hold")
		}
		return s, nil
	}
	note := model.Message{Role: model.User, Text: text}
	for _, call := range s.Messages[len(s.Messages)-1].Calls {
		note.Results = append(note.Results, model.Result{CallID: call.ID, Text: interruptedResult, Failed: true})
	}
	if s.Messages[len(s.Messages)-1].Text != text {
		s.Messages = append(s.Messages, note)
	}
	return s, nil
}

// answered counts the messages up to the model's last reply.
func (s State) answered() int {
	for i, message := range slices.Backward(s.Messages) {
		if message.Role == model.Assistant {
			return i + 1
		}
	}
	return 0
}

// size is the next request's input in tokens: the provider's last count, plus a guess at the rest.
func (s State) size() int64 {
	if s.Measured > 0 {
		return s.Measured + estimate(s.Messages[s.answered():]...)
	}
	bytes := len(s.System)
	for _, tool := range s.Tools {
		bytes += len(tool.Description) + len(tool.Schema)
	}
	return int64(bytes/bytesPerToken) + estimate(s.Messages...)
}

// These guess high for prose and about right for code.
const (
	bytesPerToken  = 3
	tokensPerImage = 3000
)

func estimate(messages ...model.Message) int64 {
	bytes := 0
	for _, message := range messages {
		bytes += len(message.Text)
		for _, call := range message.Calls {
			bytes += len(call.Input)
		}
		for _, result := range message.Results {
			bytes += len(result.Text)
			if result.Image != nil {
				bytes += tokensPerImage * bytesPerToken
			}
		}
	}
	return int64(bytes / bytesPerToken)
}
