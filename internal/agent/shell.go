package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/devboxes/devboxes/internal/model"
)

const (
	defaultTimeout = 5 * time.Minute
	maxTimeout     = time.Hour
	// maxCommand is under the 128 KiB that Linux allows one argument of sh.
	maxCommand = 100 << 10
)

type shellArgs struct {
	Command string      `json:"command"`
	Timeout json.Number `json:"timeout"`
}

func (l *loop) shell(ctx context.Context, args shellArgs) (model.Result, error) {
	switch {
	case strings.TrimSpace(args.Command) == "":
		return failure("Not run: the command is empty."), nil
	case len(args.Command) > maxCommand:
		return failure("Not run: the command is over %d KiB. Put long text in a file with write.", maxCommand>>10), nil
	case strings.ContainsRune(args.Command, 0):
		return failure(`Not run: a command cannot hold a NUL character. printf '\0' makes one.`), nil
	}
	timeout := defaultTimeout
	if seconds := number(args.Timeout); seconds > 0 {
		timeout = min(time.Duration(seconds)*time.Second, maxTimeout)
	}

	output := NewOutput(l.window.result())
	exit, err := l.Sandbox.Shell(ctx, args.Command, timeout, output)
	printed := strings.TrimRight(stripColors(output.String()), "\r\n")
	ending := func(remark string) model.Result {
		return failure("%s", strings.TrimLeft(printed+"\n["+remark+"]", "\n"))
	}
	switch {
	case err != nil:
		return ending(interruptedResult), fmt.Errorf("running the agent's command: %w", err)
	case exit.Limit != "":
		return ending(fmt.Sprintf("Exit status %d. %s", exit.Code, exit.Limit)), nil
	case exit.Code != 0:
		return ending(fmt.Sprintf("Exit status %d", exit.Code)), nil
	case strings.TrimSpace(printed) == "":
		return success("[Exit status 0, no output]"), nil
	}
	return success("%s", printed), nil
}

// stripColors drops terminal sequences, which cost tokens and say nothing. It goes line by line so
// that an unfinished sequence cannot swallow the rest of the output.
func stripColors(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.ContainsRune(line, ansi.ESC) {
			lines[i] = ansi.Strip(line)
		}
	}
	return strings.Join(lines, "\n")
}
