package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/devboxes/devboxes/runner/harness/release"
)

// Browser returns a getter for one browser, which start launches from Chromium's path on first use
// and Main stops. The driver is in browsertest, so that only the tests which need it link it.
func Browser[Driven interface{ Stop() error }](start func(program string) (Driven, error)) func(testing.TB) Driven {
	return shared(func() (none Driven, err error) {
		for _, name := range []string{"chromium", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
			if program, err := exec.LookPath(name); err == nil {
				return start(program)
			}
		}
		return none, fmt.Errorf("chromium is %w", ErrMissing)
	})
}

// axeCore's digest is its package's dist.integrity.
var axeCore = release.Release{
	Harness: "axe-core", Package: "axe-core", Version: "4.14.1", Root: "package", Files: []string{"axe.min.js"},
	Integrity: "sha512-FHfa+lmNjQZfJz1q8wKqIDwC6DExcHt/pkjNQb09a3NPjCKg2rhu5qb2S4r76ASyFNNtuFooJpZe37OgudVGtQ==",
}

// Axe returns the script of axe-core. It is kept in the user's cache, so only the first use downloads it.
func Axe(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	Require(t, err)
	folder, err := axeCore.Fetch(t.Context(), filepath.Join(cache, "devboxes-test", "axe-core"), func(text string) { t.Log(text) })
	if _, absent := exec.LookPath("npm"); err != nil && errors.Is(absent, exec.ErrNotFound) {
		err = fmt.Errorf("npm is %w, and %w", ErrMissing, err)
	}
	Require(t, err)
	script, err := os.ReadFile(filepath.Join(folder, axeCore.Files[0]))
	Require(t, err)
	return string(script)
}
