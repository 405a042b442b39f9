package up

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/devboxes/devboxes/internal/cli/home"
	"github.com/devboxes/devboxes/internal/postgres"
	"github.com/devboxes/devboxes/runner"
)

func (in *Instance) chooseSandbox(ctx context.Context) (err error) {
	in.Sandbox, err = in.folder.sandbox(ctx, in.config.Sandbox)
	if err != nil {
		return fmt.Errorf("%w\nOr start with --no-runner, and connect a Runner from another machine", err)
	}
	return nil
}

// sandbox checks the driver that is wanted, or else finds one that works.
func (f folder) sandbox(ctx context.Context, wanted string) (string, error) {
	if wanted == "" && runtime.GOOS != "linux" {
		wanted = runner.Docker
	}
	if wanted != "" {
		return wanted, runner.CheckHost(ctx, wanted, f.runner())
	}
	dockerErr := runner.CheckHost(ctx, runner.Docker, f.runner())
	if dockerErr == nil {
		return runner.Docker, nil
	}
	bubblewrapErr := runner.CheckHost(ctx, runner.Bubblewrap, f.runner())
	switch {
	case bubblewrapErr == nil:
		return runner.Bubblewrap, nil
	case bubblewrapErr.Error() == dockerErr.Error(): // something that both need
		return "", dockerErr
	}
	return "", errors.Join(errors.New("no sandbox works; fix either one"),
		fmt.Errorf("  Docker: %w", dockerErr), fmt.Errorf("  bubblewrap: %w", bubblewrapErr))
}

// Host is what `up` needs of this machine, for `doctor`.
type Host struct {
	// URL is that of the latest start, if there was one.
	URL string
	// NoRunner is set while `up` runs without one, so that sandboxes do not matter.
	NoRunner bool

	folder  folder
	sandbox string
}

// Inspect reads what the latest start left in dir.
func Inspect(dir home.Dir) (Host, error) {
	host := Host{folder: folder{dir}}
	var last lastStart
	err := home.ReadJSON(host.folder.lastStart(), &last)
	host.URL = last.URL
	if last.PID != 0 && host.folder.locked() {
		host.sandbox, host.NoRunner = last.Sandbox, last.Sandbox == ""
	}
	return host, err
}

// Sandbox checks the driver that `up` is using, or else finds the one that it would choose.
func (h Host) Sandbox(ctx context.Context) (string, error) {
	return h.folder.sandbox(ctx, h.sandbox)
}

// Postgres returns the folder of the programs that `up` runs. See postgres.Find.
func (h Host) Postgres(ctx context.Context) (string, error) {
	return postgres.Find(ctx, h.folder.postgres())
}
