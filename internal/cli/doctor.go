package cli

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devboxes/devboxes/internal/cli/home"
	"github.com/devboxes/devboxes/internal/cli/screen"
	"github.com/devboxes/devboxes/internal/postgres"
	"github.com/devboxes/devboxes/internal/up"
	"github.com/devboxes/devboxes/runner/repo"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// checkTimeout bounds each half of an examination, since what is broken often hangs.
const checkTimeout = 20 * time.Second

// examination is what `doctor` found, and its JSON.
type examination struct {
	OK     bool    `json:"ok"`
	Checks []check `json:"checks"`
}

type check struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Detail is what was found, or else what is wrong and its fix.
	Detail string `json:"detail"`
}

// note records a check and reports whether it passed.
func (e *examination) note(name, found string, problem error) bool {
	if problem != nil {
		e.OK, found = false, problem.Error()
	}
	e.Checks = append(e.Checks, check{name, problem == nil, found})
	return problem == nil
}

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say what is missing, and how to fix it",
		RunE: func(cmd *cobra.Command, _ []string) error {
			e := &examination{OK: true}
			a.examineHost(cmd.Context(), e)
			a.examineControlPlane(cmd.Context(), e)
			if a.json {
				if err := a.printJSON(e); err != nil {
					return err
				}
			} else {
				a.showExamination(e)
			}
			if !e.OK {
				return exitError(exitFailed)
			}
			return nil
		},
	}
}

func (a *app) showExamination(e *examination) {
	table := screen.NewTable()
	for _, c := range e.Checks {
		label := screen.Good.Of("✓ " + c.Name)
		if !c.OK {
			label = screen.Bad.Of("✗ " + c.Name)
		}
		for line := range strings.Lines(c.Detail) {
			table.AddSpans(label, screen.Plain.Of(line))
			label = screen.Span{}
		}
	}
	a.out.Table(table)
}

// examineHost checks what `up` needs, unless the CLI is pointed at another control plane.
func (a *app) examineHost(ctx context.Context, e *examination) {
	dir, err := home.Locate(a.Getenv)
	if err != nil {
		return // the sign-in's check says so
	}
	host, err := up.Inspect(dir)
	current, _ := home.Current(a.Getenv) // as above
	if (current.URL != "" || a.Getenv("DEVBOXES_URL") != "") && (host.URL == "" || current.URL != host.URL) {
		return
	}
	if err != nil {
		e.note("Data", "", err)
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()

	bin, err := host.Postgres(ctx)
	if errors.Is(err, postgres.ErrNotInstalled) {
		bin, err = "not installed, so `devboxes up` will download it", nil
	}
	e.note("Postgres", bin, err)
	if host.NoRunner {
		return
	}
	version, err := repo.GitVersion(ctx)
	e.note("git", version, err)
	guest, err := sandbox.FindGuest(runtime.GOARCH)
	e.note("Guest", guest, err)
	driver, err := host.Sandbox(ctx)
	e.note("Sandbox", driver, err)
}
