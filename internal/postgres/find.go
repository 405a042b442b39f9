package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// oldestMajor is the oldest version that new data is made with.
const oldestMajor = 14

// ErrNotInstalled means that the machine has no usable Postgres, so Start would download one.
var ErrNotInstalled = fmt.Errorf("no Postgres server of version %d or later is installed", oldestMajor)

// layouts are where packages put the server's programs without adding them to PATH.
var layouts = []string{
	"/usr/lib/postgresql/*/bin",                          // Debian, Ubuntu
	"/usr/pgsql-*/bin",                                   // RPMs from postgresql.org
	"/usr/lib*/postgresql*/bin",                          // SUSE, Gentoo
	"/usr/libexec/postgresql*",                           // Alpine
	"/usr/local/pgsql/bin",                               // built from source
	"/opt/homebrew/opt/postgresql*/bin",                  // Homebrew on Apple silicon
	"/usr/local/opt/postgresql*/bin",                     // Homebrew on Intel
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",     // Homebrew on Linux
	"/Applications/Postgres.app/Contents/Versions/*/bin", // Postgres.app
}

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// Find returns the folder of the programs that Start would run for dir: the major version that
// made its data, or for new data the newest installed.
func Find(ctx context.Context, dir string) (string, error) {
	c := cluster{dir: dir}
	made, err := os.ReadFile(filepath.Join(c.data(), "PG_VERSION"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	wanted := strings.TrimSpace(string(made))

	best, bestMajor := "", oldestMajor-1
	for _, bin := range candidates(ctx, dir) {
		major := majorOf(ctx, bin)
		if strconv.Itoa(major) == wanted {
			return bin, nil
		}
		if major > bestMajor {
			best, bestMajor = bin, major
		}
	}
	switch {
	case wanted != "" && (best != "" || wanted != downloadedMajor()):
		return "", fmt.Errorf("the data in %s was made by Postgres %s, which is not installed: install that version again", c.data(), wanted)
	case best == "":
		return "", ErrNotInstalled
	}
	return best, nil
}

func candidates(ctx context.Context, dir string) []string {
	var bins []string
	for _, pattern := range layouts {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		bins = append(bins, matches...)
	}
	if path, err := exec.LookPath("postgres"); err == nil {
		bins = append(bins, filepath.Dir(path))
	}
	if out, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output(); err == nil {
		bins = append(bins, strings.TrimSpace(string(out)))
	}
	return append(bins, filepath.Join(downloadDir(dir), "bin"))
}

// majorOf returns 0 unless bin holds a server: client-only packages share these folders.
func majorOf(ctx context.Context, bin string) int {
	if _, err := os.Stat(filepath.Join(bin, "initdb")); err != nil {
		return 0
	}
	out, _ := exec.CommandContext(ctx, filepath.Join(bin, "postgres"), "--version").Output()
	match := versionPattern.FindSubmatch(out)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(string(match[1]))
	return major
}
