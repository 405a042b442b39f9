package harness

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/devboxes/devboxes/internal/mask"
)

// readLimit is how long a sandbox may leave an event unread. It is less than a provider waits.
const readLimit = 30 * time.Second

// eventWriter streams an answer into the sandbox. When nobody is listening it drops the rest, and
// the answer is still read to its end, since that is where the provider says what it cost.
type eventWriter struct {
	w    http.ResponseWriter
	open context.Context
	key  *mask.Masker
	gone bool
}

func (e *eventWriter) write(name string, data []byte) {
	if e.gone || e.open.Err() != nil {
		return
	}
	event := fmt.Sprintf("data: %s\n\n", data)
	if name != "" {
		event = "event: " + name + "\n" + event
	}
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(readLimit)) // Only a closed connection fails, as the write then does.
	e.w.Header().Set("Content-Type", "text/event-stream")
	_, err := io.WriteString(e.w, e.key.String(event))
	e.gone = err != nil || control.Flush() != nil
}
