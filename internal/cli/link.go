package cli

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/devboxes/devboxes/internal/cli/api"
	"github.com/devboxes/devboxes/internal/cli/screen"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// maxOutage is how long a command that follows a Run waits for a lost control plane.
	maxOutage  = 10 * time.Minute
	firstRetry = 100 * time.Millisecond
	lastRetry  = 2 * time.Second
	// queuedMoment is how long a Run may be queued before that deserves an explanation.
	queuedMoment = 2 * time.Second
)

// link is a long-lived use of the control plane, which outlasts its restarts.
type link struct {
	app    *app
	client *api.Client
	// reached is set once the control plane has answered. Until then a failure is final, since
	// a wrong address is likelier than a restart.
	reached bool
	lost    time.Time
	pauses  *backoff.ExponentialBackOff
	reason  string
}

func (a *app) link(client *api.Client) *link {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstRetry, lastRetry
	return &link{app: a, client: client, pauses: pauses}
}

// answered records a sign of life.
func (l *link) answered() {
	l.reached, l.lost = true, time.Time{}
	l.pauses.Reset()
}

// reconnect returns nil when it is time to try again after err.
func (l *link) reconnect(ctx context.Context, err error) error {
	if !l.reached || !api.Transient(err) || ctx.Err() != nil {
		return err
	}
	if l.lost.IsZero() {
		l.lost = time.Now()
		l.app.log.Printf("%s\n", screen.Faint.Of("Lost the control plane; reconnecting…"))
	}
	if time.Since(l.lost) > maxOutage {
		return err
	}
	// `up` may come back on another port, and then signs the CLI in again.
	if client, err := l.app.connect(); err == nil {
		l.client.Close()
		*l.client = *client
	}
	return l.pause(ctx)
}

func (l *link) pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(l.pauses.NextBackOff()):
		return nil
	}
}

// explainQueue says why the Session's Run has not started, once for each reason.
func (l *link) explainQueue(session *v1.Session) {
	run := currentRun(session)
	if run.GetState() != v1.RunState_RUN_STATE_QUEUED {
		l.reason = ""
		return
	}
	if reason := screen.Line(run.GetReason()); reason != l.reason && reason != "" {
		l.reason = reason
		l.app.log.Printf("%s\n", screen.Warning.Of("Queued: "+reason))
	}
}

// currentRun returns the first unfinished Run, else the last.
func currentRun(session *v1.Session) (current *v1.Run) {
	for _, current = range session.GetRuns() {
		if !finished(current.GetState()) {
			break
		}
	}
	return current
}

func finished(state v1.RunState) bool {
	return state == v1.RunState_RUN_STATE_SUCCEEDED || state == v1.RunState_RUN_STATE_FAILED || state == v1.RunState_RUN_STATE_CANCELLED
}
