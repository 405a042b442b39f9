package model

import (
	"encoding/json"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/usage"
)

// relayedTurn gathers a stream that is on its way to another program.
type relayedTurn interface {
	add(event []byte) (last bool, err error)
	reply(model string) (Reply, error)
	// spent returns the provider's count so far, and the bytes of output that it has sent.
	spent() (counted usage.Tokens, streamed int)
}

type relayedMessages struct{ messagesTurn }

func (t *relayedMessages) add(data []byte) (bool, error) {
	var event anthropic.MessageStreamEventUnion
	if err := json.Unmarshal(data, &event); err != nil {
		return false, err
	}
	if event.Type == "error" {
		return false, streamFailure(string(data))
	}
	return event.Type == "message_stop", t.messagesTurn.add(event)
}

func (t *relayedMessages) spent() (_ usage.Tokens, streamed int) {
	for _, block := range t.blocks {
		streamed += block.body.Len()
	}
	return t.tokens, streamed
}

type relayedResponses struct {
	responsesTurn
	streamed int
}

func (t *relayedResponses) add(data []byte) (bool, error) {
	if delta := gjson.GetBytes(data, "delta"); delta.Exists() {
		t.streamed += len(delta.Str)
		return false, nil
	}
	var event responses.ResponseStreamEventUnion
	if err := json.Unmarshal(data, &event); err != nil {
		return false, err
	}
	return t.responsesTurn.add(event)
}

func (t *relayedResponses) spent() (usage.Tokens, int) { return t.tokens(), t.streamed }
