package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Guest returns a folder that holds a static guest for Linux on this machine's processor.
func Guest(t testing.TB) string {
	t.Helper()
	return string(sharedGuest(t))
}

type guestFolder string

func (f guestFolder) Stop() error { return os.RemoveAll(string(f)) }

var sharedGuest = shared(func() (guestFolder, error) {
	dir, err := os.MkdirTemp("", "devboxes-guest-")
	if err != nil {
		return "", err
	}
	build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-ldflags=-s -w",
		"-o", filepath.Join(dir, "devboxes-guest"), "github.com/devboxes/devboxes/cmd/devboxes-guest")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+runtime.GOARCH)
	if output, err := build.CombinedOutput(); err != nil {
		return "", errors.Join(fmt.Errorf("build the guest: %w\n%s", err, output), os.RemoveAll(dir))
	}
	return guestFolder(dir), nil
})
