package harness

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/runner/guest"
	"github.com/devboxes/devboxes/runner/harness/release"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// root holds the programs and their own files. Any image's user can write there, and it is outside
// both the checkout and /tmp, which Codex refuses.
const root = guest.SpareHome + "/.devboxes-harness"

// survey prints a word for the machine, for each C library, and for each of its arguments that is
// on the PATH. Alpine's glibc shim has a loader too, so musl counts first.
const survey = `uname -m
for loader in /lib/ld-musl-*.so.1; do [ -e "$loader" ] && [ ! -e /etc/debian_version ] && echo musl; done
for loader in /lib64/ld-linux-x86-64.so.2 /lib/ld-linux-aarch64.so.1; do [ -e "$loader" ] && echo glibc; done
for tool; do command -v "$tool" >/dev/null && echo "$tool"; done; true`

var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// install copies the pinned program into the sandbox, unless an earlier step has.
func (s *step) install(ctx context.Context) error {
	r, err := s.choose(ctx)
	if err != nil {
		return err
	}
	folder := path.Join(root, r.Name())
	s.installed = path.Join(folder, r.Files[0])
	if exit, _, err := s.script(ctx, `[ -x "$1" ]`, s.installed); err != nil || exit.Code == 0 {
		return err
	}
	cached, err := r.Fetch(ctx, s.Cache, func(text string) { s.supervisor.Notice("%s", text) })
	if err != nil {
		return err
	}
	var copies []string
	for _, name := range r.Files {
		copies = append(copies, path.Join(folder, name))
		if err := s.copyIn(ctx, filepath.Join(cached, name), path.Join(folder, name)); err != nil {
			return fmt.Errorf("copy %s into the sandbox: %w", s.title, err)
		}
	}
	exit, printed, err := s.script(ctx, `chmod 755 "$@"`, copies...)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("copy %s into the sandbox: chmod %s: %s", s.title, exit, printed)
	}
	return err
}

// choose asks the sandbox which Release it can run.
func (s *step) choose(ctx context.Context) (release.Release, error) {
	tools := append([]string{"uname", "chmod"}, s.tools...)
	_, printed, err := s.script(ctx, survey, tools...)
	if err != nil {
		return release.Release{}, err
	}
	found := strings.Split(printed, "\n")
	has := func(word string) bool { return slices.Contains(found, word) }
	missing := slices.DeleteFunc(tools, has)
	if s.needsLibc && !has("musl") && !has("glibc") {
		missing = append(missing, "C library (glibc or musl)")
	}
	if len(missing) > 0 {
		return release.Release{}, fmt.Errorf("the Project's image has no %s, which %s needs: add that to the Workspace's packages, or choose another image",
			strings.Join(missing, " and no "), s.title)
	}
	r, ok := release.For(s.Harness, release.Platform{Arch: architectures[found[0]], Musl: has("musl")})
	if !ok {
		return r, fmt.Errorf("%s runs on x86_64 and aarch64, and the sandbox is %.20q: use another Runner, or the built-in agent", s.title, found[0])
	}
	return r, nil
}

func (s *step) copyIn(ctx context.Context, from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.Sandbox.WriteFile(ctx, to, file)
}

func (s *step) script(ctx context.Context, text string, args ...string) (sandbox.Exit, string, error) {
	printed := agent.NewOutput(maxComplaint)
	exit, err := s.Sandbox.Exec(ctx, sandbox.Command{Args: append([]string{"sh", "-c", text, "sh"}, args...), Stdout: printed, Timeout: time.Minute})
	return exit, printed.String(), err
}
