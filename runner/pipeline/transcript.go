package pipeline

import (
	"context"
	"encoding/json"
	"time"

	"github.com/devboxes/devboxes/internal/agent"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

const (
	// saveEvery is about the most of an agent's work that a crash can lose.
	saveEvery = 30 * time.Second
	// maxTranscript leaves room in a checkpoint for the work. Past it, a resumed step starts a new
	// conversation on the files as they were.
	maxTranscript = 32 << 20
)

// saveMidway stores a checkpoint if the last is old, with whatever keep adds once the work is
// captured. It only warns if it fails: the agent may yet remove what is in the way.
func (v *visit) saveMidway(ctx context.Context, last *time.Time, keep func()) {
	if time.Since(*last) < saveEvery || ctx.Err() != nil {
		return
	}
	err := v.capture(ctx)
	if err == nil {
		keep()
		err = v.save()
	}
	*last = time.Now()
	if err != nil && ctx.Err() == nil {
		v.log.warn("No checkpoint was saved: %v", err)
	}
}

func (v *visit) keepTranscript(m *runnerv1.Model, state agent.State) {
	raw, err := json.Marshal(state)
	// The items of a step share the room.
	if err != nil || len(raw) > maxTranscript/max(1, min(len(v.state.GetProgress().GetItems()), maxAtOnce)) {
		v.setTranscript(nil)
		return
	}
	v.setTranscript(&runnerv1.Transcript{Model: modelName(m), State: raw})
}

func (v *visit) transcript() *runnerv1.Transcript {
	if v.whole != nil {
		return v.saved.GetTranscript()
	}
	return v.state.GetProgress().GetTranscript()
}

func (v *visit) setTranscript(transcript *runnerv1.Transcript) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.whole != nil {
		v.saved.Transcript = transcript
	} else {
		v.state.Progress.Transcript = transcript
	}
}

// resumable returns the conversation that an earlier attempt left, if this model can carry it on.
func (v *visit) resumable(m *runnerv1.Model) *agent.State {
	var state agent.State
	transcript := v.transcript()
	if transcript.GetModel() != modelName(m) || json.Unmarshal(transcript.GetState(), &state) != nil {
		return nil
	}
	v.log.note("The agent goes on from its last checkpoint")
	return &state
}
