package logview

import (
	"time"

	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Verdict is the line that says how a Run ended. took is zero for one that never started.
func Verdict(name string, state v1.RunState, took time.Duration, used *v1.Usage) []screen.Span {
	mark, word := "■ ", State(state)
	switch state {
	case v1.RunState_RUN_STATE_SUCCEEDED:
		mark = "✓ "
	case v1.RunState_RUN_STATE_FAILED:
		mark = "✗ "
	case v1.RunState_RUN_STATE_PAUSED:
		word.Text = "waits for a person"
	}
	var elapsed string
	if took > 0 {
		elapsed = human.Duration(took)
	}
	return []screen.Span{word.Tone.Of(mark + screen.Line(name) + " " + word.Text), Aside(elapsed, human.Usage(used))}
}

// State is a Run's state as one word in its colour.
func State(state v1.RunState) screen.Span {
	tone := screen.Warning
	switch state {
	case v1.RunState_RUN_STATE_SUCCEEDED:
		tone = screen.Good
	case v1.RunState_RUN_STATE_FAILED:
		tone = screen.Bad
	case v1.RunState_RUN_STATE_QUEUED, v1.RunState_RUN_STATE_RUNNING:
		tone = screen.Accent
	}
	return tone.Of(human.Word(state))
}
