package console

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"

	"connectrpc.com/connect"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/web"
)

func statusOf(err error) int {
	switch connect.CodeOf(err) {
	case connect.CodeNotFound:
		return http.StatusNotFound
	case connect.CodePermissionDenied:
		return http.StatusForbidden
	case connect.CodeResourceExhausted:
		return http.StatusTooManyRequests
	case connect.CodeInvalidArgument, connect.CodeAlreadyExists, connect.CodeFailedPrecondition, connect.CodeAborted:
		return http.StatusUnprocessableEntity
	}
	return http.StatusInternalServerError
}

// reason returns what a person may read of an error, and logs what they may not.
func (v *visit) reason(err error) string {
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		return refusal.Message()
	}
	reference := rand.Text()[:10]
	v.Log.Error("a page failed", "page", v.r.Pattern, "reference", reference, "error", err)
	return "the control plane failed; its log has the cause under the reference " + reference
}

// signInAt returns where to sign in, if that is what an error asks for.
func signInAt(err error) string {
	if refusal, ok := errors.AsType[*connect.Error](err); ok && refusal.Code() != connect.CodeUnauthenticated {
		return refusal.Meta().Get(v1.SSOHeader)
	} else if ok {
		return web.SignInPath
	}
	return ""
}

// fail answers a request whose page cannot be shown.
func (v *visit) fail(err error) {
	if v.streaming() {
		v.endStream(err)
		return
	}
	if path := signInAt(err); path != "" {
		v.toSignIn(path + "?next=" + url.QueryEscape(v.r.URL.RequestURI()))
		return
	}
	status, reason := statusOf(err), v.reason(err)
	title := map[int]string{http.StatusNotFound: "Not found", http.StatusForbidden: "Not for your role"}[status]
	if title == "" {
		title = "That did not work"
	}
	if v.show(status, func(*visit) (view, error) { return view{Title: title, Body: problem(title, reason)}, nil }) != nil {
		v.render(status, web.Notice(title, reason))
	}
}

// toSignIn first gives back a long text that came with the request, which the redirect would lose.
func (v *visit) toSignIn(address string) {
	if v.r.Method == http.MethodPost && !v.fragment() && v.r.ContentLength <= maxFormBytes {
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes) // it may be a stranger's
		sent, _ := v.readForm()
		if text := cmp.Or(sent.text("task"), sent.text("text"), sent.text("source")); text != "" {
			v.render(http.StatusForbidden, unsent(text, address))
			return
		}
	}
	v.redirect(address)
}
