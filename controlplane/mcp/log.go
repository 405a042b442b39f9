package mcp

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/internal/cli/logview"
	"github.com/devboxes/devboxes/internal/cli/screen"
	"github.com/devboxes/devboxes/internal/operation"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// maxHeldBytes bounds the events that are in memory, whatever the size of the log.
	maxHeldBytes = 2 << 20
	// maxLogBytes leaves room in an answer for saying which part of the log it is.
	maxLogBytes  = maxAnswerBytes - 500
	maxTailBytes = maxLogBytes / 2
)

// excerpt is the latest of the events that were added to it.
type excerpt struct {
	events []*v1.Event
	bytes  int
	// dropped is set once earlier events have had to make room.
	dropped bool
}

func (e *excerpt) add(event *v1.Event) {
	e.events, e.bytes = append(e.events, event), e.bytes+proto.Size(event)
	for e.bytes > maxHeldBytes && len(e.events) > 1 {
		e.events, e.bytes, e.dropped = e.events[1:], e.bytes-proto.Size(e.events[0]), true
	}
}

// texts returns what `devboxes logs` prints for each event.
func (e *excerpt) texts() []string {
	var page strings.Builder
	view := logview.New(screen.New(&page, func(string) string { return "" }), false)
	texts := make([]string, len(e.events))
	for i, event := range e.events {
		page.Reset()
		if view.Show(event); i == len(e.events)-1 {
			view.Flush()
		}
		texts[i] = page.String()
	}
	return texts
}

var errEnough = errors.New("enough was read")

// scan passes events to take until it returns false or time is up, and reports whether the log ended first.
func scan(ctx context.Context, c call, request *v1.StreamEventsRequest, take func(*v1.Event) bool) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, maxReading)
	defer cancel()
	logs, _ := operation.Named("session.logs")
	begun := false
	err := c.Call(ctx, logs, request, func(batch proto.Message) error {
		begun = true
		for _, event := range batch.(*v1.StreamEventsResponse).GetEvents() {
			if !take(event) {
				return errEnough
			}
		}
		return nil
	})
	if errors.Is(err, errEnough) || begun && connect.CodeOf(err) == connect.CodeDeadlineExceeded {
		return false, nil
	}
	return true, err
}

func readLog(ctx context.Context, c call) (string, error) {
	forward := c.given["after"] != nil
	var held excerpt
	ended, err := scan(ctx, c, c.request.(*v1.StreamEventsRequest), func(event *v1.Event) bool {
		if forward && len(held.events) > 0 && held.bytes+proto.Size(event) > maxHeldBytes {
			return false
		}
		held.add(event)
		return true
	})
	if err != nil {
		return "", err
	} else if len(held.events) == 0 {
		return "The log has nothing more yet.", nil
	}

	texts := held.texts()
	for i, text := range texts {
		texts[i] = clip(text, maxTailBytes/2)
	}
	from, to := len(texts)-fitting(slices.Backward(texts), maxTailBytes), len(texts)
	if forward {
		from, to = 0, fitting(slices.All(texts), maxLogBytes)
	}
	first, last := held.events[from].GetSequence(), held.events[to-1].GetSequence()
	note := fmt.Sprintf("Events %d to %d, the last so far.", first, last)
	if !ended || to < len(texts) {
		note = fmt.Sprintf("Events %d to %d. The log goes on: call again with after %[2]d.", first, last)
	}
	if !forward && first > 1 {
		note += " For earlier ones, give a lower number as after."
	}
	return strings.Join(texts[from:to], "") + "\n[" + note + "]", nil
}

// fitting counts the texts that fit in some room.
func fitting(texts iter.Seq2[int, string], room int) (count int) {
	for _, text := range texts {
		if room -= len(text); room < 0 {
			break
		}
		count++
	}
	return count
}

// stepsOf tells how the steps of a Session's current Run ended, which is where agents' words and results are.
func stepsOf(ctx context.Context, c call, session *v1.Session) (string, error) {
	// Asking first keeps a refusal that nobody asked for out of the audit log.
	if allowed, err := c.allowed(ctx); err != nil {
		return "", err
	} else if !slices.Contains(allowed, "session.logs") {
		return "\n[The steps' summaries and results are in the log, and this token does not allow session.logs.]", nil
	}
	var run int32
	for _, r := range session.GetRuns() {
		if run = r.GetNumber(); r.GetState() == v1.RunState_RUN_STATE_PAUSED {
			break
		}
	}
	var held excerpt
	ended, err := scan(ctx, c, &v1.StreamEventsRequest{Key: session.GetKey()}, func(event *v1.Event) bool {
		switch event.GetKind().(type) {
		case *v1.Event_StepStarted, *v1.Event_StepFinished, *v1.Event_Found, *v1.Event_Answered:
			if event.GetRun() == run {
				held.add(event)
			}
		}
		return true
	})
	text := strings.Join(held.texts(), "")
	if text != "" {
		text = fmt.Sprintf("\nThe steps of Run %d:\n%s", run, text)
	}
	if !ended || held.dropped {
		text += "\n[The log is too long to show every step here. session_logs has them.]"
	}
	return text, err
}
