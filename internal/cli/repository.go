package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/devboxes/devboxes/internal/cli/home"
	"github.com/devboxes/devboxes/internal/giturl"
)

// repositoryURL makes a folder's path absolute, since the control plane has another working
// directory. It refuses a URL with a credential in it before that can leave this machine.
// A file URL is not looked for, as it may be on a Runner's machine alone.
func repositoryURL(text string, getenv func(string) string) (giturl.URL, error) {
	url, parseErr := giturl.Parse(text)
	path, err := home.Abs(strings.TrimSpace(text), getenv)
	if err != nil || strings.TrimSpace(text) == "" {
		return url, parseErr
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if url, err = giturl.Parse(path); err != nil {
			return url, err
		}
		return url, checkRepository(url.Clone())
	}
	host, _, hasPath := strings.Cut(text, "/")
	if strings.ContainsAny(text, ":@") || parseErr == nil && !url.IsPath() || hasPath && strings.Index(host, ".") > 0 {
		return url, parseErr // it was meant as an address
	}
	return url, fmt.Errorf("there is no folder at %s: give a repository's folder, or its whole URL, such as https://github.com/acme/api", path)
}

// checkRepository needs no git, which only a Runner's machine must have.
func checkRepository(folder string) error {
	if isRepository(folder) {
		return nil
	}
	for top := filepath.Dir(folder); top != filepath.Dir(top); top = filepath.Dir(top) {
		if isRepository(top) {
			return fmt.Errorf("%s is inside a repository: give its top folder, %s", folder, top)
		}
	}
	return fmt.Errorf("%s is not a git repository: run `git init` there and commit, or give another folder", folder)
}

// isRepository recognizes a work tree or a bare repository. What cannot be read is left to the Runner.
func isRepository(folder string) bool {
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return !errors.Is(err, fs.ErrNotExist)
	}
	return has(".git") || has("HEAD") && has("objects")
}
