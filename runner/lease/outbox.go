package lease

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// maxUnsent is how much of the log waits for the control plane before the Run has to.
	maxUnsent = 4 << 20
	maxBatch  = 1000
	// maxJoined is the size up to which pieces of a command's output become one event.
	maxJoined = 32 << 10
	// outputGap turns a chatty command into a few calls a second. Its first output goes at once.
	outputGap = 50 * time.Millisecond
)

// outbox holds the events that the control plane has not been sent yet.
type outbox struct {
	room   *semaphore.Weighted
	filled chan struct{}

	mu     sync.Mutex
	events []*v1.Event
	size   int64
}

func newOutbox() *outbox {
	return &outbox{room: semaphore.NewWeighted(maxUnsent), filled: make(chan struct{}, 1)}
}

func (o *outbox) put(ctx context.Context, event *v1.Event) {
	size := min(int64(proto.Size(event)), maxUnsent)
	if o.room.Acquire(ctx, size) != nil {
		return // the lease is over, so nothing more can be logged
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.size += size
	if n := len(o.events); n > 0 && joinable(o.events[n-1], event) {
		o.events[n-1].GetOutput().Text += event.GetOutput().GetText()
	} else {
		o.events = append(o.events, event)
	}
	select {
	case o.filled <- struct{}{}:
	default:
	}
}

func joinable(last, next *v1.Event) bool {
	return last.GetOutput() != nil && next.GetOutput() != nil && last.GetStep() == next.GetStep() && last.GetItem() == next.GetItem() &&
		len(last.GetOutput().GetText()) < maxJoined
}

// take empties the outbox. Its room stays taken until sent is called.
func (o *outbox) take() (events []*v1.Event, sent func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	events, size := o.events, o.size
	o.events, o.size = nil, 0
	return events, func() { o.room.Release(size) }
}

// Log adds an event to the Session's log, and owns it from then on. It blocks only while the
// control plane is far behind.
func (l *Lease) Log(event *v1.Event) {
	l.tokens.hide(event)
	l.outbox.put(l.held, event)
}

func (l *Lease) stream() {
	for {
		select {
		case <-l.held.Done():
			return
		case <-l.outbox.filled:
		}
		if !slices.ContainsFunc(l.flush(), func(e *v1.Event) bool { return e.GetOutput() != nil }) {
			continue
		}
		select {
		case <-l.held.Done():
		case <-time.After(outputGap):
		}
	}
}

// flush sends what is logged so far, and returns it.
func (l *Lease) flush() []*v1.Event {
	l.sending.Lock()
	defer l.sending.Unlock()
	return l.flushLocked()
}

// flushLocked stops the Run if its log cannot be kept: budgets are counted from that log.
func (l *Lease) flushLocked() []*v1.Event {
	events, sent := l.outbox.take()
	defer sent()
	for batch := range slices.Chunk(events, maxBatch) {
		_, err := call(l.held, l, callLimit, l.client.AppendEvents, &runnerv1.AppendEventsRequest{Lease: l.GetLease(), Offset: l.events, Events: batch})
		if err != nil {
			l.stop(fmt.Errorf("the log could not be stored: %w", err))
			break
		}
		l.events += int64(len(batch))
	}
	return events
}
