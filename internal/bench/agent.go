package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

// agent runs a real agent step on each API, with a script for a model.
func (r *rig) agent(ctx context.Context) ([]figure, error) {
	var calls samples
	var largest, requests, extending int
	for _, api := range []model.API{model.Messages, model.Responses, model.Chat} {
		sent, took, err := r.converse(ctx, api)
		if err != nil {
			return nil, err
		}
		calls, largest = append(calls, took...), max(largest, len(sent[0].Body))
		for i := 1; i < len(sent); i++ {
			if requests++; sent[i].Extends(sent[i-1]) {
				extending++
			}
		}
	}
	execs, err := r.dockerExecs(ctx)
	if err != nil {
		return nil, err
	}
	ratio := float64(calls.median()) / float64(execs.median())
	return []figure{{
		name: "A tool call's round trip", measured: fmt.Sprintf("%s (%.3fx)", ms(calls.median()), ratio),
		baseline: "docker exec " + ms(execs.median()), target: "at most 0.1x", met: ratio <= 0.1,
	}, {
		name: "The agent's first request", measured: fmt.Sprintf("%.1f KB, the largest of 3 APIs", float64(largest)/1000),
		target: "at most 12 KB", met: largest <= 12_000,
	}, {
		name: "Requests that extend the last", measured: fmt.Sprintf("%d of %d", extending, requests), target: "all", met: extending == requests,
	}}, nil
}

// converse returns the requests of one agent step, and how long each of its shell calls took.
func (r *rig) converse(ctx context.Context, api model.API) ([]modeltest.Conversation, samples, error) {
	server := modeltest.Start("", func(c modeltest.Conversation) modeltest.Turn {
		if c.Turn() > rounds {
			return modeltest.Turn{Calls: []model.Call{modeltest.Call("finish", `{"outcome": "done"}`)}}
		}
		// Each differs, or the agent would rightly be stopped for repeating itself.
		return modeltest.Turn{Reasoning: "Next.", Calls: []model.Call{modeltest.Call("shell", fmt.Sprintf(`{"command": "echo %d"}`, c.Turn()))}}
	})
	defer server.Close()
	if err := r.useModel(ctx, api, server); err != nil {
		return nil, nil, err
	}
	key, err := r.Run(ctx, "", "create", "Count", "--project", "bench", "--blueprint", "quick")
	if err != nil {
		return nil, nil, err
	}
	events, err := r.events(ctx, key)
	var took samples
	called := map[string]time.Time{}
	for _, event := range events {
		if call := event.GetToolCalled(); call.GetTool() == "shell" {
			called[call.GetId()] = event.GetTime().AsTime()
		} else if at, ok := called[event.GetToolReturned().GetId()]; ok {
			took = append(took, event.GetTime().AsTime().Sub(at))
		}
	}
	return server.Requests(), took, err
}

// useModel makes a script the Project's model.
func (r *rig) useModel(ctx context.Context, api model.API, server *modeltest.Server) error {
	if _, err := r.Run(ctx, "", "provider", "add", "scripted", "--api", string(api), "--url", server.URL); err != nil {
		return err
	}
	_, err := r.Run(ctx, "", "project", "update", "bench", "--model", "scripted/model")
	return err
}

func (r *rig) dockerExecs(ctx context.Context) (execs samples, err error) {
	name := "devboxes-bench-" + rand.Text()
	if err := r.tool(ctx, "docker", "run", "--detach", "--rm", "--network=none", "--name", name, r.image, "sleep", "600"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.tool(context.WithoutCancel(ctx), "docker", "kill", name)) }()
	for range 1 + rounds {
		if err := execs.time(func() error { return r.tool(ctx, "docker", "exec", name, "sh", "-c", "echo 1") }); err != nil {
			return nil, err
		}
	}
	return execs, nil
}
