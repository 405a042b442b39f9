package review

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/riverqueue/river"

	"github.com/devboxes/devboxes/controlplane/internal/jobs"
	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/db"
)

const (
	looksDue wake.Topic = "looks"

	// maxTick is the longest that a look waits once it is due. It also spaces out the looks that a
	// burst of webhooks prompts.
	maxTick = time.Second
	// forgeLimit bounds each stage of a look that calls a forge.
	forgeLimit = 30 * time.Second
	// lookLease outlasts those stages. After it, a look whose replica died is made again.
	lookLease = 3 * time.Minute

	// A Session is looked at again after this fraction of the time that it has been quiet.
	backoff = 8
	// quietPolls is the longest wait between looks, unless the Organization has many pull requests.
	quietPolls = 20
)

// lookJob is a look at the pull requests of one Session.
type lookJob struct {
	Organization uuid.UUID `json:"organization"`
	Session      uuid.UUID `json:"session"`
}

func (lookJob) Kind() string { return "review.look" }

// InsertOpts puts looks behind the jobs that a Run waits for. The next look is the retry.
func (lookJob) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: 1, Priority: 2} }

type lookWorker struct {
	river.WorkerDefaults[lookJob]
	*Service
}

// Register adds the look to a River client's workers.
func (s *Service) Register(workers *river.Workers) { river.AddWorker(workers, &lookWorker{Service: s}) }

func (*lookWorker) Timeout(*river.Job[lookJob]) time.Duration { return lookLease - 10*time.Second }

func (w *lookWorker) Work(ctx context.Context, job *river.Job[lookJob]) error {
	l := &look{Service: w.Service, members: map[membership]bool{}}
	var err error
	if l.session, err = w.Store.GetSessionByID(ctx, job.Args.Organization, job.Args.Session); err == nil {
		l.watch, err = w.Store.GetWatch(ctx, job.Args.Organization, job.Args.Session)
	}
	if err == nil {
		l.hold = l.watch.Hold
		err = l.run(ctx)
		// Even as the replica stops, or the next look would have to wait out the lease.
		releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		err = errors.Join(err, w.locked(releasing, l.session, func(tx db.Tx, _ db.Session) error { return l.release(releasing, tx) }))
	}
	if db.Missing(err) {
		return nil // its Session was deleted
	} else if err != nil && ctx.Err() == nil {
		w.Log.Error("could not look at a Session's pull requests", "session", job.Args.Session, "error", err)
	}
	return err
}

// release logs what has newly come in the way, and sets the time of the next look.
func (l *look) release(ctx context.Context, tx db.Tx) error {
	if l.problem != "" && l.problem != l.watch.Problem {
		if err := notice(ctx, tx, l.session, warning, "Feedback may be missed: %s", l.problem); err != nil {
			return err
		}
	}
	if l.hold != "" && l.hold != l.watch.Hold {
		if err := notice(ctx, tx, l.session, news, "Not merging automatically: %s.", l.hold); err != nil {
			return err
		}
	}
	organization := l.session.OrganizationID
	if err := tx.EndWatch(ctx, organization, l.session.ID); err != nil {
		return err
	}
	load, err := tx.CountWatchedPullRequests(ctx, l.polls(backoff*quietPolls), organization)
	if err != nil {
		return err
	}
	quiet := l.watch.Quiet
	if l.active {
		quiet = 0
	}
	return tx.ReleaseWatch(ctx, db.ReleaseWatchParams{
		OrganizationID: organization, SessionID: l.session.ID,
		Wait: l.pace(quiet, load.Open, load.Active), Rest: max(l.rest, l.tick()), Active: l.active, Hold: l.hold, Problem: l.problem,
	})
}

// pace returns the wait before the next look. An Organization's pull requests share a token's rate
// limit, so the active ones share one look a poll, and the long quiet ones one every two.
func (s *Service) pace(quiet time.Duration, open, active int64) time.Duration {
	return max(s.polls(max(1, active)), min(quiet/backoff, s.polls(max(quietPolls, 2*open))))
}

func (s *Service) tick() time.Duration { return min(s.polls(1), maxTick) }

// hasten makes a look due now or, if one is under way, as soon as that ends.
func hasten(ctx context.Context, tx db.Tx, organization, session uuid.UUID) error {
	if err := tx.Watch(ctx, organization, session); err != nil {
		return err
	}
	return looksDue.Notify(ctx, tx)
}

// Watch queues the looks that are due, until ctx ends. Every replica runs it.
func (s *Service) Watch(ctx context.Context) {
	due := s.Hub.Subscribe(looksDue)
	defer due.Close()
	for pruned := (time.Time{}); due.WaitAtMost(ctx, s.tick()) == nil; {
		err := s.Store.InTx(ctx, func(tx db.Tx) error { return queueLooks(ctx, tx) })
		if time.Since(pruned) > time.Hour {
			pruned, err = time.Now(), errors.Join(err, s.Store.PruneWebhookDeliveries(ctx))
		}
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("could not watch pull requests", "error", err)
		}
	}
}

func queueLooks(ctx context.Context, tx db.Tx) error {
	due, err := tx.TakeDueWatches(ctx, lookLease)
	for _, watch := range due {
		if err := jobs.Insert(ctx, tx, lookJob{Organization: watch.OrganizationID, Session: watch.SessionID}); err != nil {
			return err
		}
	}
	return err
}
