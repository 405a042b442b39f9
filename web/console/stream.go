package console

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/a-h/templ"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/web/ui"
)

// stalled is how long a browser may leave a message unread.
const stalled = time.Minute

func (v *visit) streaming() bool { return v.r.Header.Get("Accept") == "text/event-stream" }

// send writes one server-sent event. Its data is HTML, and id is what the browser resumes after.
func (v *visit) send(event string, id int64, data ...templ.Component) error {
	var html bytes.Buffer
	if err := templ.Join(data...).Render(ui.With(v.ctx, &v.page), &html); err != nil {
		return err
	}
	header, control := v.w.Header(), http.NewResponseController(v.w)
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no") // for nginx
	if err := control.SetWriteDeadline(time.Now().Add(stalled)); err != nil {
		return err
	}
	// A carriage return would end a line too, and so let text start a field of its own.
	lines := strings.NewReplacer("\n", "\ndata: ", "\r", "&#13;").Replace(html.String())
	if _, err := fmt.Fprintf(v.w, "event: %s\nid: %d\ndata: %s\n\n", event, id, lines); err != nil {
		return err
	}
	return control.Flush()
}

// endStream has the page load again if coming back could not help, so that it shows why.
func (v *visit) endStream(err error) {
	if code := connect.CodeOf(err); code == connect.CodeUnauthenticated || code == connect.CodePermissionDenied || code == connect.CodeNotFound {
		_ = v.send("reload", 0) // the browser may have gone
		return
	}
	v.w.Header().Set("Content-Type", "text/event-stream")
}

// streamChanges tells a page's Live region when to look again.
func streamChanges(v *visit) error {
	changes, err := v.Organizations.WatchOrganization(v.ctx, &v1.WatchOrganizationRequest{})
	if err != nil {
		return err
	}
	defer changes.Close()
	for changes.Receive() {
		if err := v.send("changed", 0); err != nil {
			return err
		}
	}
	return changes.Err()
}
