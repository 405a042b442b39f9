package e2e_test

import (
	"fmt"
	"sync"

	"github.com/stretchr/testify/assert"

	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/internal/model/modeltest"
)

const modelKey = "sk-test-0123456789abcdef"

// model serves a script as the provider "anthropic", which Projects use by default.
func (w *world) model(script modeltest.Script) *modeltest.Server {
	w.t.Helper()
	server := modeltest.Start(modelKey, script)
	w.t.Cleanup(func() {
		server.Close()
		assert.Empty(w.t, server.Refusals())
	})
	w.pipe(modelKey+"\n", "provider", "add", "anthropic", "--api", "messages", "--url", server.URL)
	return server
}

func shell(command string) modeltest.Turn {
	return modeltest.Turn{Calls: []model.Call{modeltest.Call("shell", fmt.Sprintf(`{"command": %s}`, quoted(command)))}}
}

func finish(summary string) modeltest.Turn {
	return finishWith(fmt.Sprintf(`{"outcome": "done", "summary": %s}`, quoted(summary)))
}

func finishWith(input string) modeltest.Turn {
	return modeltest.Turn{Calls: []model.Call{modeltest.Call("finish", input)}}
}

// hold stops the model before a turn, so that a test can act at a known moment in a Run.
type hold struct {
	// reached gets a value each time that a request arrives there.
	reached chan struct{}
	open    chan struct{}
	release func()
}

// holdAt returns a script that waits before the turn until the hold is released.
func (w *world) holdAt(turn int, script modeltest.Script) (modeltest.Script, *hold) {
	h := &hold{reached: make(chan struct{}, 100), open: make(chan struct{})}
	h.release = sync.OnceFunc(func() { close(h.open) })
	return func(c modeltest.Conversation) modeltest.Turn {
		if c.Turn() == turn {
			h.reached <- struct{}{}
			select {
			case <-h.open:
			case <-w.ctx.Done():
			}
		}
		return script(c)
	}, h
}
