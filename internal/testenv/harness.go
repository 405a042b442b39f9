package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/runner/harness/release"
)

// Harnesses returns a folder that serves as a Runner's `harnesses`, with the real program of one
// harness in it. The folder is in the user's cache, so only the first use downloads anything.
func Harnesses(t testing.TB, harness string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	Require(t, err)
	cache = filepath.Join(cache, "devboxes-test", "harnesses")
	pinned, ok := release.For(harness, release.Platform{Arch: runtime.GOARCH})
	if !ok {
		t.Skipf("%s has no release for %s", harness, runtime.GOARCH)
	}
	if _, err = pinned.Fetch(t.Context(), cache, func(text string) { t.Log(text) }); err != nil {
		if _, absent := exec.LookPath("npm"); absent != nil {
			err = fmt.Errorf("npm is %w, and %w", ErrMissing, err)
		}
	}
	Require(t, err)
	return cache
}

// HarnessProgram returns the path of a harness's real program, to run outside a sandbox.
func HarnessProgram(t testing.TB, harness string) string {
	t.Helper()
	cache := Harnesses(t, harness)
	pinned, _ := release.For(harness, release.Platform{Arch: runtime.GOARCH})
	for _, file := range pinned.Files { // a Runner only copies them, so it leaves them plain
		Require(t, os.Chmod(filepath.Join(cache, pinned.Name(), file), 0o700))
	}
	return filepath.Join(cache, pinned.Name(), pinned.Files[0])
}

// HarnessNeeds returns what an image must have for a harness, beside busybox and git.
func HarnessNeeds(t testing.TB, harness string) Contents {
	t.Helper()
	if harness != blueprint.ClaudeCode {
		return Contents{}
	}
	needs := Contents{Programs: []string{"bash"}, Files: map[string]string{}}
	// Every image with glibc has these parts of it, which neither bash nor git brings along.
	for _, name := range []string{"librt.so.1", "libpthread.so.0", "libdl.so.2", "libm.so.6"} {
		found, _ := filepath.Glob("/lib/*-linux-gnu/" + name)
		if len(found) == 0 {
			Require(t, fmt.Errorf("glibc's %s is %w", name, ErrMissing))
		}
		content, err := os.ReadFile(found[0])
		Require(t, err)
		needs.Files[found[0]] = string(content)
	}
	return needs
}
