package harness

import (
	"context"
	"io"
	"net/http"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/mask"
)

// Check is the door's check of a request.
func Check(harness, body, model string, secrets ...string) (string, error) {
	sent, _, err := programs[harness].api.check([]byte(body), model, mask.New(secrets...).String)
	return string(sent), err
}

// Reader returns what reads a program's output, and a way to see what it has found.
func Reader(harness string) (io.Writer, func() (report, complaint string)) {
	o := &output{read: programs[harness].read}
	return o, func() (string, string) { return o.report, o.complaint }
}

// Door returns a step's door, and what closes it.
func Door(ctx context.Context, config Config) (http.Handler, func() error, error) {
	s, err := newStep(config, agent.Brief{})
	if err != nil {
		return nil, nil, err
	}
	d := s.newDoor(ctx)
	return d, d.close, nil
}

// Weigh returns the bytes that the budget takes a request's input for.
func Weigh(harness, body string) (int, error) {
	_, weight, err := programs[harness].api.check([]byte(body), "m", mask.New().String)
	return weight, err
}
