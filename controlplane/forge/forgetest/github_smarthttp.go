package forgetest

import (
	"net/http"
	"os"
	"path/filepath"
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
		say "ng $ref refusing to allow $REFUSED to create or update workflow ` + "\\`$file\\`" + ` without $MISSING"
	else
		say "ok $ref"
		say "option fall-through"
	fi
done
printf 0000
`

func (g *GitHub) installHook() error {
	return os.WriteFile(filepath.Join(g.dir, "proc-receive"), []byte(refuseWorkflowsHook), 0o700)
}

// serveGit takes a token as the password or the user's name, and an App's only as x-access-token's password.
func (g *GitHub) serveGit(w http.ResponseWriter, r *http.Request) {
	user, token, _ := r.BasicAuth()
	if token == "" {
		token = user
	}
	call := g.gitCall(r, token)
	grant := call.who.grant
	g.mu.Lock()
	refuseWorkflows := g.refuseWorkflows
	g.mu.Unlock()

	switch {
	case call.action == "":
		http.NotFound(w, r)
	case call.unknown() || grant != nil && user != "x-access-token":
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, "Invalid username or token. Password authentication is not supported for Git operations.", http.StatusUnauthorized)
	case call.repo == nil:
		http.Error(w, "Repository not found.", http.StatusNotFound)
	case call.pushing && call.who.access != writer || !grant.permits(call.repo, "contents", call.pushing):
		http.Error(w, "Write access to repository not granted.", http.StatusForbidden)
	case !grant.permits(call.repo, "workflows", true):
		g.serveBackend(w, r, call, "REFUSED=a GitHub App", "MISSING=`workflows` permission")
	case grant == nil && refuseWorkflows:
		g.serveBackend(w, r, call, "REFUSED=a Personal Access Token", "MISSING=`workflow` scope")
	default:
		g.serveBackend(w, r, call)
	}
}
