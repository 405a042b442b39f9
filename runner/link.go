package runner

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/devboxes/devboxes/internal/tunnel"
	"github.com/devboxes/devboxes/internal/version"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

const (
	dialLimit = 20 * time.Second
	// maxRedialWait leaves several tries inside a lease.
	maxRedialWait = 5 * time.Second
	// maxResponseBytes fits a checkpoint.
	maxResponseBytes = 96 << 20
)

// link sends each call through whichever tunnel is open. While none is, calls fail and their
// callers try again.
type link struct {
	token string
	conn  atomic.Pointer[tunnel.Conn]
}

func (l *link) Do(r *http.Request) (*http.Response, error) {
	conn := l.conn.Load()
	if conn == nil {
		_ = r.Body.Close()
		return nil, tunnel.ErrClosed
	}
	r.Header.Set("Authorization", "Bearer "+l.token)
	return conn.RoundTrip(r)
}

// stayConnected keeps a tunnel open until ctx ends or the token is refused.
func (r *Runner) stayConnected(ctx context.Context) error {
	pace := backoff.NewExponentialBackOff() // with jitter, so that runners do not return as a herd
	pace.InitialInterval, pace.MaxInterval = 200*time.Millisecond, maxRedialWait
	var last string
	for ctx.Err() == nil {
		err := r.connect(ctx, func() { pace.Reset(); last = "" })
		if errors.Is(err, tunnel.ErrRefused) {
			return err
		}
		if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			r.log.Warn("not connected to the control plane; trying again", "url", r.config.URL, "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pace.NextBackOff()):
		}
	}
	return nil
}

// connect opens one tunnel and acts on what the control plane pushes, until that fails.
func (r *Runner) connect(ctx context.Context, connected func()) error {
	dialling, cancel := context.WithTimeout(ctx, dialLimit)
	conn, err := tunnel.Dial(dialling, r.config.URL, r.link.token)
	cancel()
	if err != nil {
		return err
	}
	defer conn.Close()
	r.link.conn.Store(conn)

	stream, err := r.client.Listen(ctx, &runnerv1.ListenRequest{
		Version: version.String(), Sandbox: r.config.Sandbox, Slots: int32(r.config.Slots), AllowLocal: r.config.Egress.Local,
	})
	if err != nil {
		return err
	}
	defer stream.Close()
	for first := true; stream.Receive(); first = false {
		if first {
			connected()
			r.wentOnline()
			r.log.Info("connected", "url", r.config.URL, "slots", r.config.Slots)
		}
		r.cancel(stream.Msg().GetCancelled())
		if stream.Msg().GetWork() {
			r.poke()
		}
		if call := stream.Msg().GetCall(); call != nil {
			r.relay.Start(ctx, call)
		}
	}
	if err := stream.Err(); err != nil {
		return err
	}
	return tunnel.ErrClosed
}
