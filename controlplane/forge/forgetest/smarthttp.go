package forgetest

import (
	"net/http"
	"net/http/cgi"
	"os/exec"
	"regexp"
	"strings"
)

var gitPath = regexp.MustCompile(`^/(.+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)$`)

// A gitCall is a request in git's smart HTTP protocol.
type gitCall struct {
	action  string // empty if it is not one
	pushing bool
	who     caller
	repo    *repository
}

func (h *Host) gitCall(r *http.Request, token string) gitCall {
	match := gitPath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		return gitCall{}
	}
	service := match[2]
	if service == "info/refs" {
		service = r.URL.Query().Get("service")
	}
	if service != "git-upload-pack" && service != "git-receive-pack" {
		return gitCall{}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	who := h.caller(token)
	return gitCall{match[2], service == "git-receive-pack", who, h.visible(match[1], who)}
}

// unknown reports whether git should be asked for credentials.
func (c gitCall) unknown() bool {
	return c.who.access == badToken || c.who.access == anonymous && (c.repo == nil || c.pushing)
}

// serveBackend hands a call to git. With hookEnv, a push goes through the proc-receive hook.
func (h *Host) serveBackend(w http.ResponseWriter, r *http.Request, call gitCall, hookEnv ...string) {
	git, err := exec.LookPath("git")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	args := []string{"-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true", "-c", "receive.autogc=false"}
	if len(hookEnv) > 0 {
		args = append(args, "-c", "core.hooksPath="+h.dir, "-c", "receive.procReceiveRefs=refs/heads")
	}
	r = r.Clone(r.Context())
	r.URL.Path = strings.TrimPrefix(call.repo.dir, h.dir) + "/" + call.action
	r.TransferEncoding = nil // cgi refuses a chunked body, as a large push has, but git reads to its end
	backend := cgi.Handler{
		Path: git, Args: append(args, "http-backend"), Dir: h.dir,
		Env: append(hookEnv, "GIT_PROJECT_ROOT="+h.dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1", "REMOTE_USER="+h.User),
	}
	backend.ServeHTTP(w, r)
}
