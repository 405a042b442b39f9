package insights

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/devboxes/devboxes/controlplane/insights/internal/otlp"
	"github.com/devboxes/devboxes/controlplane/internal/jobs"
	"github.com/devboxes/devboxes/db"
)

const (
	// exportLimit is for one try. The next goes on from the last batch that the endpoint took.
	exportLimit = 5 * time.Minute
	// patience ends the tries of an endpoint that keeps asking for a wait, which River does not count.
	patience = 24 * time.Hour
)

// errReplaced ends a try whose settings were changed or deleted under it.
var errReplaced = errors.New("the tracing settings have changed")

// export is the arguments of the job that sends one Run's trace.
type export jobs.RunEnded

func (export) Kind() string { return "insights.export" }

// Queue is the River queue of exports, so that slow endpoints hold up no pull request.
const Queue = "traces"

// InsertOpts gives an endpoint most of a day to come back.
func (export) InsertOpts() river.InsertOpts {
	return river.InsertOpts{MaxAttempts: 13, Queue: Queue, UniqueOpts: river.UniqueOpts{ByArgs: true}}
}

// RunEnded queues the Run's trace, if its Organization wants traces.
func (s *Service) RunEnded(ctx context.Context, tx db.Tx, ended jobs.RunEnded) error {
	if _, err := tx.GetTraceEndpoint(ctx, ended.Organization); db.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	return jobs.Insert(ctx, tx, export(ended))
}

// Register adds the Service's job to a River client's workers.
func (s *Service) Register(workers *river.Workers) { river.AddWorker(workers, &exporter{Service: s}) }

type exporter struct {
	river.WorkerDefaults[export]
	*Service
}

func (*exporter) Timeout(*river.Job[export]) time.Duration { return exportLimit }

// progress is how many of a trace's spans an endpoint has taken. They always come in the same
// order, so a later try leaves those out: not every backend drops a span that it has seen.
type progress struct {
	URL   string `json:"url"`
	Spans int    `json:"spans"`
}

func (e *exporter) Work(ctx context.Context, job *river.Job[export]) error {
	endpoint, err := e.Store.GetTraceEndpoint(ctx, job.Args.Organization)
	if db.Missing(err) {
		return nil // tracing was turned off
	} else if err != nil {
		return err
	}
	run, err := e.Store.GetTracedRun(ctx, job.Args.Organization, job.Args.Session, job.Args.Run)
	if db.Missing(err) {
		return nil // its Session was deleted
	} else if err != nil {
		return err
	}

	err = e.send(ctx, job, endpoint, run)
	if errors.Is(err, errReplaced) {
		return river.JobSnooze(0)
	} else if errors.Is(err, errLogGone) {
		return nil
	}
	if failure, ok := errors.AsType[*otlp.Error](err); ok && !errors.Is(ctx.Err(), context.Canceled) {
		return e.fail(context.WithoutCancel(ctx), job, endpoint, fmt.Sprintf("Run %d of %s", run.Number, run.Key), failure)
	}
	return err
}

func (e *exporter) send(ctx context.Context, job *river.Job[export], endpoint db.TraceEndpoint, run db.GetTracedRunRow) error {
	client, err := e.client(endpoint)
	if err != nil {
		return err
	}
	var earlier struct{ Progress progress }
	if err := json.Unmarshal(job.Metadata, &earlier); err != nil {
		return err
	}
	sent := earlier.Progress
	if sent.URL != endpoint.URL {
		sent = progress{URL: endpoint.URL}
	}

	var rejected int64
	batch := otlp.Batcher{Skip: sent.Spans, Send: func(spans []*tracepb.Span) error {
		dropped, err := client.Export(ctx, spans)
		if err != nil {
			return err
		}
		rejected += dropped
		sent.Spans += len(spans)
		if err := river.MetadataSet(ctx, "progress", sent); err != nil {
			return err
		}
		current, err := e.Store.NoteTraceSent(ctx, endpoint.OrganizationID, endpoint.Revision)
		if err == nil && current == 0 {
			return errReplaced
		}
		return err
	}}
	if err := e.replay(ctx, job.Args, run, endpoint.Content, batch.Add); err != nil {
		return err
	}
	if err := batch.Flush(); err != nil || rejected == 0 {
		return err
	}
	return &otlp.Error{Message: fmt.Sprintf("the endpoint rejected %d of its spans; the endpoint's log may say why", rejected), Permanent: true}
}

// fail tells `tracing show` what went wrong, and River whether and when to try again.
func (e *exporter) fail(ctx context.Context, job *river.Job[export], endpoint db.TraceEndpoint, run string, failure *otlp.Error) error {
	final := failure.Permanent || job.Attempt >= job.MaxAttempts || time.Since(job.CreatedAt) > patience
	fate := "will be tried again"
	if final {
		fate = "given up"
	}
	current, err := e.Store.NoteTraceFailure(ctx, endpoint.OrganizationID, endpoint.Revision, fmt.Sprintf("%s (%s): %s", run, fate, failure))
	switch {
	case err != nil:
		return err
	case current == 0:
		return river.JobSnooze(0) // new settings may mend it
	case final:
		e.Log.Warn("gave up on a trace", "organization", endpoint.OrganizationID, "run", run, "error", failure)
		return river.JobCancel(failure)
	case failure.RetryAfter > 0:
		return river.JobSnooze(failure.RetryAfter)
	}
	return failure
}
