package pipeline

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/devboxes/devboxes/internal/agent"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// maxLiveOutput is how much of a command's output is logged as it comes.
	maxLiveOutput = 4 << 20
	// maxLateOutput is how much of the rest is logged when the command ends.
	maxLateOutput = 64 << 10
)

// commandLog logs a command's output in constant memory, however much it prints.
type commandLog struct {
	log journal
	// live holds back the bytes of a character that is split between writes.
	live    io.WriteCloser
	written int
	late    *agent.Output
}

func newCommandLog(log journal) *commandLog {
	return &commandLog{log: log, live: transform.NewWriter(outputEvents{log}, unicode.UTF8.NewDecoder())}
}

func (c *commandLog) Write(p []byte) (int, error) {
	if c.written < maxLiveOutput {
		c.written += len(p)
		return c.live.Write(p)
	}
	if c.late == nil {
		c.late = agent.NewOutput(maxLateOutput)
		c.log.warn("The output has passed %d MiB. Its end is shown when the command ends.", maxLiveOutput>>20)
	}
	return c.late.Write(p)
}

func (c *commandLog) Close() error {
	err := c.live.Close()
	if c.late != nil && err == nil {
		_, err = io.WriteString(outputEvents{c.log}, c.late.String())
	}
	return err
}

type outputEvents struct{ log journal }

func (o outputEvents) Write(p []byte) (int, error) {
	if len(p) > 0 {
		o.log.add(&v1.Event{Kind: &v1.Event_Output{Output: &v1.Output{Text: string(p)}}})
	}
	return len(p), nil
}
