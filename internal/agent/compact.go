package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/model"
)

const (
	// maxCompactions is far more than a step that is getting anywhere needs.
	maxCompactions = 20
	maxDigestLine  = 500
)

// crowded reports whether to compact before the next turn. A brief that nearly fills the window
// by itself must not cause a compaction after every turn, since none would free anything.
func (l *loop) crowded() bool {
	if l.album.full {
		return true
	}
	return l.state.size() > l.window.full() && estimate(l.state.Messages[1:]...) > l.window.full()/8
}

// overflowed recovers from a request that was too long in spite of the estimates.
func (l *loop) overflowed(ctx context.Context, cause error) error {
	if l.overflows++; l.overflows > maxOverflows {
		return fmt.Errorf("%w, even with its history dropped; shorten the task and the instructions, "+
			"or choose a model with a larger context window", cause)
	}
	l.window = l.window.shrunk(l.state.size())
	if l.state.answered() == 0 && l.state.Handover == "" {
		return nil // There is nothing to drop, but a smaller output limit may fit.
	}
	return l.compact(ctx)
}

// compact starts a fresh conversation from the brief and a handover. It cannot prune the old one,
// because providers refuse reasoning whose history has changed.
func (l *loop) compact(ctx context.Context) error {
	if l.state.Compactions >= maxCompactions {
		return fmt.Errorf("%w: it filled the model's context window %d times; split the task", ErrStuck, maxCompactions+1)
	}
	l.notice("Compacting the conversation, which has grown to about %d tokens.", l.state.size())
	handover, err := l.askForHandover(ctx)
	if err != nil {
		return err
	}
	if handover == "" {
		l.notice("The model could not summarize its work, so it carries on from a list of what it did.")
		handover = l.digest()
	}
	handover = clip(l.clean(handover), l.window.result())
	opening := l.prompt(l.brief.wording().handover + "\n" + quote("notes", handover))
	l.state.Messages = []model.Message{{Role: model.User, Text: l.state.Brief + "\n\n" + opening}}
	l.state.Handover, l.state.Measured = handover, 0
	l.state.Compactions++
	l.album, l.repetition, l.warnedOfBudget = album{}, repetition{}, false
	return nil
}

// askForHandover extends the conversation, so that the provider's cache covers nearly all of the
// request. It returns "" if the model cannot or does not write one.
func (l *loop) askForHandover(ctx context.Context) (string, error) {
	if l.state.answered() == 0 {
		return "", nil
	}
	request := l.state
	request.Messages = append(slices.Clone(request.Messages), model.Message{Role: model.User, Text: l.prompt(l.brief.wording().compact)})
	reply, err := l.complete(ctx, request)
	switch {
	case errors.Is(err, model.ErrOverflow):
		return "", nil
	case err != nil && l.dropImages(ctx, err):
		return l.askForHandover(ctx)
	case err != nil:
		return "", err
	case reply.Stop == model.Refused || len(reply.Message.Calls) > 0:
		// Text beside a call is a remark about that call, not a handover.
		return "", nil
	}
	return strings.TrimSpace(reply.Message.Text), nil
}

// digest is a handover that needs no model: the one before it, then what was said and called.
func (l *loop) digest() string {
	lines := []string{l.state.Handover}
	for i, message := range l.state.Messages[:l.state.answered()] {
		if message.Role != model.Assistant {
			continue
		}
		if message.Text != "" {
			lines = append(lines, oneLine(l.clean(message.Text), maxDigestLine))
		}
		results := l.state.Messages[i+1].Results
		for j, call := range message.Calls {
			line := "- " + call.Name + ": " + l.detail(call)
			if j < len(results) && results[j].Failed {
				line += " (failed)"
			}
			lines = append(lines, line)
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}
