package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

const (
	modelTurn = 5 * time.Second
	// reviewRounds is fewer than rounds, since a sample is long and mostly a fixed wait.
	reviewRounds = 3
)

// reviewer reads the change, and then approves it.
var reviewer = []modeltest.Turn{
	{Calls: []model.Call{modeltest.Call("shell", `{"command": "git status --short"}`)}},
	{Calls: []model.Call{modeltest.Call("finish", `{"outcome": "approved", "summary": "Read it.", "findings": []}`)}},
}

// reviewers has a Review by six and a Review by one take turns.
func (r *rig) reviewers(ctx context.Context) ([]figure, error) {
	next := modeltest.Sequence(reviewer...)
	server := modeltest.Start("", func(c modeltest.Conversation) modeltest.Turn {
		time.Sleep(modelTurn)
		return next(c)
	})
	defer server.Close()
	const steps = `{change: {command: {run: "echo new >new.txt"}, next: review}, review: {review: {for_each: [%s]}}}`
	err := errors.Join(
		r.useModel(ctx, model.Messages, server),
		r.commitSteps(ctx, "six", fmt.Sprintf(steps, "a, b, c, d, e, f")),
		r.commitSteps(ctx, "one", fmt.Sprintf(steps, "a")),
	)
	if err != nil {
		return nil, err
	}
	var six, one samples
	for range 1 + reviewRounds {
		if err := errors.Join(r.review(ctx, "six", &six), r.review(ctx, "one", &one)); err != nil {
			return nil, err
		}
	}
	if got, want := len(server.Requests()), (6*len(six)+len(one))*len(reviewer); got != want {
		return nil, fmt.Errorf("the model took %d turns, and the reviewers have %d", got, want)
	}
	ratio := float64(six.median()) / float64(one.median())
	return []figure{{
		name: "A Review by six", measured: fmt.Sprintf("%.1f s (%.2fx)", six.median().Seconds(), ratio),
		baseline: fmt.Sprintf("by one %.1f s", one.median().Seconds()), target: "at most 1.5x", met: ratio <= 1.5,
	}}, nil
}

// review runs a Blueprint, and adds to took the time of its review step.
func (r *rig) review(ctx context.Context, blueprint string, took *samples) error {
	key, err := r.Run(ctx, "", "create", "Review", "--project", "bench", "--blueprint", blueprint)
	if err != nil {
		return err
	}
	events, err := r.events(ctx, key)
	for _, event := range events {
		if finished := event.GetStepFinished(); finished != nil && event.GetStep() == "review" && event.GetItem() == "" {
			*took = append(*took, finished.GetDuration().AsDuration())
			return err
		}
	}
	return errors.Join(fmt.Errorf("%s finished no review step", key), err)
}
