package forgetest

import (
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// refuseWorkflowsHook is a proc-receive hook, the one kind that can put its own reason in a ref's
// status line as GitHub does. It speaks git's pkt-line format.
const refuseWorkflowsHook = `#!/bin/sh
take() { dd bs=1 count="$1" 2>/dev/null | tr -d '\0'; }
section() { while size=$((0x$(take 4))) && [ $size -gt 4 ]; do printf '%s\n' "$(take $((size - 4)))"; done; }
say() { printf '%04x%s' $((${#1} + 4)) "$1"; }

section >/dev/null
say version=1
printf 0000
updates=$(section)
echo "$updates" | while read -r _ new ref; do
	file=$(git log --format= --name-only --diff-filter=d "$new" --not --all -- .github/workflows 2>/dev/null | head -n 1)
	if [ -n "$file" ]; then
		say "ng $ref refusing to allow a Personal Access Token to create or update workflow ` + "\\`$file\\` without \\`workflow\\`" + ` scope"
	else
		say "ok $ref"
		say "option fall-through"
	fi
done
printf 0000
`

// serveGit serves git's smart HTTP protocol, with a token as the password or the user's name.
func (g *GitHub) serveGit(w http.ResponseWriter, r *http.Request) {
	owner, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	name, rest, _ := strings.Cut(rest, "/")
	service := rest
	if rest == "info/refs" {
		service = r.URL.Query().Get("service")
	}
	user, token, _ := r.BasicAuth()
	if token == "" {
		token = user
	}
	who, pushing := g.access(token), service == "git-receive-pack"
	g.mu.Lock()
	repo, refuseWorkflows := g.visibleLocked(owner, strings.TrimSuffix(name, ".git"), who), g.refuseWorkflows
	g.mu.Unlock()

	switch {
	case !pushing && service != "git-upload-pack":
		http.NotFound(w, r)
	case who == badToken || who == anonymous && (repo == nil || pushing):
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, "Invalid username or token. Password authentication is not supported for Git operations.", http.StatusUnauthorized)
	case repo == nil:
		http.Error(w, "Repository not found.", http.StatusNotFound)
	case pushing && who != writer:
		http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
	default:
		r = r.Clone(r.Context())
		r.URL.Path = "/" + filepath.Base(repo.dir) + "/" + rest
		r.TransferEncoding = nil // cgi refuses a chunked body, as a large push has, but git reads to its end
		backend, err := g.backend(refuseWorkflows)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		backend.ServeHTTP(w, r)
	}
}

func (g *GitHub) backend(refuseWorkflows bool) (*cgi.Handler, error) {
	git, err := exec.LookPath("git")
	args := []string{"-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true", "-c", "receive.autogc=false"}
	if refuseWorkflows {
		args = append(args, "-c", "core.hooksPath="+g.dir, "-c", "receive.procReceiveRefs=refs/heads")
	}
	return &cgi.Handler{
		Path: git, Args: append(args, "http-backend"), Dir: g.dir,
		Env: []string{"GIT_PROJECT_ROOT=" + g.dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1", "REMOTE_USER=" + g.User},
	}, err
}

func (g *GitHub) installHook() error {
	return os.WriteFile(filepath.Join(g.dir, "proc-receive"), []byte(refuseWorkflowsHook), 0o700)
}
