package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/model"
	"github.com/devboxes/devboxes/runner/sandbox"
)

const (
	// placeholderKey satisfies a program that will not start without a key. The door ignores it.
	placeholderKey = "devboxes_placeholder_model_key"
	// maxComplaint is how much of a program's own account of its failure is repeated.
	maxComplaint = 2000
	// unlimited leaves the time to the Run's budget.
	unlimited = 365 * 24 * time.Hour
)

// program is what sets one harness apart.
type program struct {
	title  string
	speaks model.API
	api    *api
	// tools are what it needs on the image's PATH, and needsLibc says that it is linked dynamically.
	tools     []string
	needsLibc bool
	// finishing completes the sentence that tells the model how to report.
	finishing string
	// launch says how to start it, with its model at url. again carries its conversation on.
	launch func(s *step, url string, again bool) launch
	// read takes in one line of its standard output.
	read func(line gjson.Result, into *ending)
}

var programs = map[string]*program{blueprint.ClaudeCode: claudeCode, blueprint.Codex: codex}

type launch struct {
	args, env []string
	// files are written to the step's home, by name.
	files map[string]string
}

// withEnv is a script that sets variables last of all, so that none of the Project's can lead the
// program away from the door.
const withEnv = `while [ "$1" != -- ]; do export "$1"; shift; done; shift; exec "$@"`

// start runs the program once, and returns the report that it gave.
func (s *step) start(ctx context.Context, message string, again bool) (string, error) {
	d := s.newDoor(ctx)
	url, unmount := s.Mount(d)
	defer unmount()

	stdout, stderr := &output{read: s.read}, agent.NewOutput(maxComplaint)
	exit, err := s.exec(d.open, s.launch(s, url, again), message, stdout, stderr)
	if err := cmp.Or(d.close(), err); err != nil {
		return "", err
	}
	switch succeeded := exit.Code == 0 && stdout.complaint == "" && s.began; {
	case d.declined:
		return "", agent.ErrRefused
	case d.setback != nil && (!succeeded || stdout.report == ""):
		return "", d.setback
	case succeeded:
		return stdout.report, nil
	}
	complaint := agent.NewOutput(maxComplaint)
	fmt.Fprint(complaint, s.Agent.Mask(cmp.Or(stdout.complaint, stderr.String())))
	text := strings.TrimSuffix(fmt.Sprintf("%s %s: %s", s.title, exit, strings.TrimSpace(complaint.String())), ": ")
	if !s.began && exit.Limit == sandbox.LimitNone {
		return "", errors.New(text + "; it never reached its model, so check that it can run in the Project's image")
	}
	return "", &QuitError{text: text, Limit: exit.Limit}
}

func (s *step) exec(ctx context.Context, l launch, message string, stdout, stderr io.Writer) (sandbox.Exit, error) {
	for name, content := range l.files {
		if err := s.Sandbox.WriteFile(ctx, path.Join(s.home, name), strings.NewReader(content)); err != nil {
			return sandbox.Exit{}, err
		}
	}
	return s.Sandbox.Exec(ctx, sandbox.Command{
		Args: slices.Concat([]string{"sh", "-c", withEnv, "sh"}, l.env, []string{"--", s.installed}, l.args),
		Dir:  s.workDir, Stdin: strings.NewReader(message), Stdout: stdout, Stderr: stderr, Timeout: unlimited,
	})
}
