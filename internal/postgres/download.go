package postgres

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	embedded "github.com/fergusstrange/embedded-postgres"
)

const downloadedVersion = embedded.V17

func downloadedMajor() string {
	major, _, _ := strings.Cut(string(downloadedVersion), ".")
	return major
}

// downloadDir is outside dir for root, because the account that runs the programs must reach them.
func downloadDir(dir string) string {
	if os.Geteuid() == 0 {
		return "/var/cache/devboxes/postgres-" + downloadedMajor()
	}
	return filepath.Join(dir, "programs")
}

// download fetches Postgres and returns the folder of its programs.
func download(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return fetch(embedded.DefaultConfig(), downloadDir(dir))
}

func fetch(source embedded.Config, target string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(target), "download")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)

	// The library downloads only as the first part of starting a server its own way. A data
	// folder that cannot exist stops it after that part.
	programs := filepath.Join(scratch, "programs")
	stopped := embedded.NewDatabase(source.Version(downloadedVersion).
		CachePath(scratch).RuntimePath(filepath.Join(scratch, "runtime")).BinariesPath(programs).
		DataPath(filepath.Join(os.DevNull, "data")).Port(0).Logger(io.Discard)).Start()
	if _, err := os.Stat(filepath.Join(programs, "bin", "postgres")); err != nil {
		return "", fmt.Errorf("%w, and downloading one failed (%w): install the postgresql package", ErrNotInstalled, stopped)
	}
	if err := errors.Join(os.Chmod(programs, 0o755), os.RemoveAll(target), os.Rename(programs, target)); err != nil {
		return "", err
	}
	return filepath.Join(target, "bin"), nil
}
