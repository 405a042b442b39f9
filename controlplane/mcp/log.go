package mcp

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/internal/cli/logview"
	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// maxReading is how long a call may take to find the end of a huge log.
	maxReading = 10 * time.Second
	// maxHeldBytes bounds the events that are in memory, whatever the size of the log.
	maxHeldBytes = 2 << 20
	// maxLogBytes leaves room in an answer for saying which part of the log it is.
	maxLogBytes  = maxAnswerBytes - 500
	maxTailBytes = maxLogBytes / 2
)

var errEnough = errors.New("enough was read")

// gather returns the first events of the stream, or else its last, and whether it came to the end.
func gather(ctx context.Context, c call, first bool) (events []*v1.Event, ended bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxReading)
	defer cancel()
	held := 0
	err = c.Call(ctx, c.op, c.request, func(batch proto.Message) error {
		events, held = append(events, batch.(*v1.StreamEventsResponse).GetEvents()...), held+proto.Size(batch)
		if first && held > maxHeldBytes {
			return errEnough
		}
		for held > maxHeldBytes && len(events) > 1 {
			events, held = events[1:], held-proto.Size(&v1.StreamEventsResponse{Events: events[:1]})
		}
		return nil
	})
	if errors.Is(err, errEnough) || len(events) > 0 && connect.CodeOf(err) == connect.CodeDeadlineExceeded {
		return events, false, nil
	}
	return events, true, err
}

// render returns what `devboxes logs` prints for each event.
func render(events []*v1.Event) []string {
	var page strings.Builder
	view := logview.New(screen.New(&page, func(string) string { return "" }), false)
	texts := make([]string, len(events))
	for i, event := range events {
		page.Reset()
		if view.Show(event); i == len(events)-1 {
			view.Flush()
		}
		texts[i] = clip(page.String(), maxTailBytes/2)
	}
	return texts
}

func readLog(ctx context.Context, c call) (string, error) {
	forward := c.given["after"] != nil
	events, ended, err := gather(ctx, c, forward)
	if err != nil {
		return "", err
	} else if len(events) == 0 {
		return "The log has nothing more yet.", nil
	}

	texts := render(events)
	from, to := len(texts)-fitting(slices.Backward(texts), maxTailBytes), len(texts)
	if forward {
		from, to = 0, fitting(slices.All(texts), maxLogBytes)
	}
	first, last := events[from].GetSequence(), events[to-1].GetSequence()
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
