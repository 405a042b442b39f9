package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// remote is a bare repository on disk, which people push to as well.
type remote struct {
	w   *world
	url string
}

// repository makes a remote with the files on main, or an empty one.
func (w *world) repository(name string, files map[string]string) remote {
	w.t.Helper()
	r := remote{w: w, url: filepath.Join(w.Dir, "remotes", name+".git")}
	w.git(w.Dir, "init", "--bare", "--initial-branch=main", r.url)
	if len(files) > 0 {
		r.push("main", "Start", files)
	}
	return r
}

func (w *world) git(dir string, args ...string) string {
	w.t.Helper()
	cmd := exec.CommandContext(w.ctx, "git", append([]string{"-c", "user.name=reviewer", "-c", "user.email=reviewer@example.com"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	out, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "git %v: %s", args, out)
	return strings.TrimSpace(string(out))
}

// push adds a person's commit to a branch, which exists unless the repository is empty.
func (r remote) push(branch, message string, files map[string]string) {
	r.w.t.Helper()
	clone := r.w.t.TempDir()
	r.w.git(clone, "clone", r.url, ".")
	if len(r.branches()) > 0 {
		r.w.git(clone, "checkout", branch)
	}
	for path, content := range files {
		require.NoError(r.w.t, os.WriteFile(filepath.Join(clone, path), []byte(content), 0o600))
	}
	r.w.git(clone, "add", "--all")
	r.w.git(clone, "commit", "-m", message)
	r.w.git(clone, "push", "origin", "HEAD:refs/heads/"+branch)
}

func (r remote) branches() []string {
	return strings.Fields(r.w.git(r.url, "for-each-ref", "--format=%(refname:short)"))
}

func (r remote) file(branch, path string) string { return r.w.git(r.url, "show", branch+":"+path) }

// subjects lists a branch's own commits, oldest first.
func (r remote) subjects(branch string) []string {
	return strings.Split(r.w.git(r.url, "log", "--reverse", "--format=%s", "main.."+branch), "\n")
}
