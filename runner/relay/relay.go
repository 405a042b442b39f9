// Package relay calls a forge's API, or lists a tool server's tools, for a control plane that cannot
// reach it. The Runner's own rules decide what is called, whatever the control plane asks.
package relay

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"

	"github.com/devboxes/devboxes/internal/egress"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	"github.com/devboxes/devboxes/proto/devboxes/runner/v1/runnerv1connect"
)

const (
	// maxAtOnce bounds the memory that answers take, and leaves most of the tunnel to Runs.
	maxAtOnce = 8
	callLimit = time.Minute
	// These are the most that the control plane takes.
	maxAnswerBytes, maxHeaderBytes, maxReason = 16 << 20, 16 << 10, 1000
)

var (
	// Any other could make a request another than the one that was checked.
	requestHeaders = []string{"Authorization", "Private-Token", "Accept", "Content-Type", "User-Agent", "X-Github-Api-Version", "If-None-Match", "Range"}
	answerHeaders  = []string{
		"Content-Type", "Content-Range", "Date", "Etag", "Location", "Link", "X-Next-Page", "X-Total-Count",
		"Retry-After", "X-Ratelimit-Remaining", "X-Ratelimit-Reset", "Mcp-Session-Id", "Www-Authenticate",
	}
)

// Relay makes a Runner's ForgeCalls.
type Relay struct {
	control runnerv1connect.DispatchServiceClient
	http    *http.Client
	bounds  Bounds
	log     *slog.Logger

	waiting, calling *semaphore.Weighted
	calls            sync.WaitGroup
}

// New returns a Relay that reaches only what policy and bounds allow.
func New(control runnerv1connect.DispatchServiceClient, policy egress.Policy, bounds Bounds, log *slog.Logger) *Relay {
	return &Relay{
		control: control, http: policy.HTTPClient(), bounds: bounds, log: log,
		// Twice, since a call that was given up still ends here in its own time.
		waiting: semaphore.NewWeighted(2 * runnerv1.MaxForgeCalls), calling: semaphore.NewWeighted(maxAtOnce),
	}
}

// Start makes a call once, and delivers its answer, in the background.
func (r *Relay) Start(ctx context.Context, call *runnerv1.ForgeCall) {
	if !r.waiting.TryAcquire(1) {
		r.log.Warn("dropped a call to a forge, as too many are waiting")
		return
	}
	r.calls.Go(func() {
		defer r.waiting.Release(1)
		ctx, cancel := context.WithTimeout(ctx, min(call.GetTimeout().AsDuration(), callLimit))
		defer cancel()
		if r.calling.Acquire(ctx, 1) != nil {
			return
		}
		defer r.calling.Release(1)
		r.deliver(ctx, r.outcome(ctx, call))
	})
}

// Close waits for the calls, whose context must have ended.
func (r *Relay) Close() {
	r.calls.Wait()
	r.http.CloseIdleConnections()
}

// refusal is an error that asking again cannot mend.
type refusal struct{ error }

func (r *Relay) outcome(ctx context.Context, call *runnerv1.ForgeCall) *runnerv1.RelayAnswerRequest {
	answer, err := r.ask(ctx, call)
	if err == nil {
		return &runnerv1.RelayAnswerRequest{Id: call.GetId(), Outcome: &runnerv1.RelayAnswerRequest_Answer{Answer: answer}}
	}
	reason := fmt.Sprintf("%.*s", maxReason, strings.ToValidUTF8(err.Error(), "?"))
	if errors.As(err, new(refusal)) || errors.As(err, new(*egress.RefusedError)) || errors.As(err, new(*tls.CertificateVerificationError)) {
		r.log.Warn("refused a call to a forge", "reason", reason)
		return &runnerv1.RelayAnswerRequest{Id: call.GetId(), Outcome: &runnerv1.RelayAnswerRequest_Refusal{Refusal: reason}}
	}
	return &runnerv1.RelayAnswerRequest{Id: call.GetId(), Outcome: &runnerv1.RelayAnswerRequest_Failure{Failure: reason}}
}

func (r *Relay) ask(ctx context.Context, call *runnerv1.ForgeCall) (*runnerv1.ForgeAnswer, error) {
	request, err := http.NewRequestWithContext(ctx, call.GetMethod(), call.GetUrl(), bytes.NewReader(call.GetBody()))
	if err == nil {
		err = r.bounds.admit(request, call)
	}
	if err != nil {
		return nil, refusal{err}
	}
	for name, value := range call.GetHeaders() {
		if slices.Contains(requestHeaders, name) || call.GetToolServer() && !steering.MatchString(name) {
			request.Header.Set(name, value)
		}
	}
	// The transport follows no redirect. One that the control plane follows comes back as a new call.
	response, err := r.http.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer := &runnerv1.ForgeAnswer{Status: int32(response.StatusCode), Headers: map[string]string{}}
	for _, name := range answerHeaders {
		if value := strings.Join(response.Header.Values(name), ", "); value != "" && len(value) <= maxHeaderBytes {
			answer.Headers[name] = strings.ToValidUTF8(value, "?")
		}
	}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1)); len(answer.GetBody()) > maxAnswerBytes {
		err = refusal{fmt.Errorf("its answer is larger than %d MiB", maxAnswerBytes>>20)}
	}
	return answer, err
}

// deliver outlasts a dropped tunnel, since the call must not be made again.
func (r *Relay) deliver(ctx context.Context, outcome *runnerv1.RelayAnswerRequest) {
	_, err := backoff.Retry(ctx, func() (*runnerv1.RelayAnswerResponse, error) {
		res, err := r.control.RelayAnswer(ctx, outcome)
		if connect.CodeOf(err) == connect.CodeInvalidArgument {
			err = backoff.Permanent(err)
		}
		return res, err
	})
	if err != nil {
		r.log.Warn("could not deliver a forge's answer", "error", err)
	}
}
