package publish

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/devboxes/devboxes/controlplane/refuse"
	"github.com/devboxes/devboxes/controlplane/wake"
	"github.com/devboxes/devboxes/db"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// awaitLimit keeps one call to Propose well inside the runner's deadline for it.
const awaitLimit = 15 * time.Second

// Publisher keeps each pull request in step with what a Run has pushed.
type Publisher struct {
	Store  *db.Store
	Forges *Forges
	Hub    *wake.Hub
	Jobs   *river.Client[pgx.Tx]
	Log    *slog.Logger
}

// RecordPush notes the commit that a Run is about to push, or forbids the push. The caller has
// fenced tx with the Run's lease.
func RecordPush(ctx context.Context, tx db.Tx, run db.Run, req *runnerv1.BeginPushRequest) error {
	if run.CancelRequested {
		return refuse.NotReady("the Run was cancelled")
	}
	pr, err := tx.GetPullRequest(ctx, run.OrganizationID, run.SessionID, req.GetRepository())
	if err == nil && pr.State != db.PullRequestStateOpen {
		return refuse.NotReady("%s was %s, so nothing more is pushed to it; `devboxes diff` shows the work, and a new task can carry it on", pr.URL, pr.State)
	} else if err != nil && !db.Missing(err) {
		return err
	}
	recorded, err := tx.RecordPush(ctx, db.RecordPushParams{
		OrganizationID: run.OrganizationID, SessionID: run.SessionID,
		Repository: req.GetRepository(), Commit: req.GetCommit(), ExpectedTip: req.GetExpectedTip(),
	})
	if err == nil && recorded == 0 {
		return refuse.Invalid("the Session has no repository named %q", req.GetRepository())
	}
	return err
}

// Propose stores what the pull request should say and queues the job that tells the forge. It
// returns false for a repository with no forge. The caller has fenced tx with the Run's lease.
func (p *Publisher) Propose(ctx context.Context, tx db.Tx, run db.Run, req *runnerv1.ProposeRequest) (bool, error) {
	at := target{Organization: run.OrganizationID, Session: run.SessionID, Repository: req.GetRepository()}
	publication, err := tx.GetPublication(ctx, at.Organization, at.Session, at.Repository)
	if db.Missing(err) || err == nil && publication.Commit != req.GetCommit() {
		return false, refuse.Invalid("no push of that commit was recorded")
	} else if err != nil {
		return false, err
	}
	home, err := p.Forges.Home(ctx, tx.Queries, at.Organization, publication.URL)
	if err != nil || home.forge == nil {
		return false, err
	}
	session, err := tx.GetSessionByID(ctx, at.Organization, at.Session)
	if err != nil {
		return false, err
	}
	title := req.GetTitle()
	if strings.TrimSpace(title) == "" {
		title = session.Title
	}
	revised, err := tx.RevisePublication(ctx, db.RevisePublicationParams{
		OrganizationID: at.Organization, SessionID: at.Session, Repository: at.Repository, Run: run.Number,
		BaseBranch: req.GetBaseBranch(), Title: title, Body: describe(session, req), Draft: req.GetDraft(),
	})
	if err == nil && revised > 0 {
		_, err = p.Jobs.InsertTx(ctx, tx.Raw, at, nil)
	}
	return true, err
}

// Await waits a while for the job that Propose queued, and says how it stands.
func (p *Publisher) Await(ctx context.Context, run db.Run, repository string) (*runnerv1.ProposeResponse, error) {
	changes := p.Hub.Subscribe(wake.Session(run.SessionID))
	defer changes.Close()
	for deadline := time.Now().Add(awaitLimit); ; {
		publication, err := p.Store.GetPublication(ctx, run.OrganizationID, run.SessionID, repository)
		if err != nil {
			return nil, err
		}
		res := &runnerv1.ProposeResponse{Pending: publication.SettledRevision < publication.Revision, Problem: publication.Problem}
		switch {
		case !res.GetPending() && res.GetProblem() == "":
			pr, err := p.Store.GetPullRequest(ctx, run.OrganizationID, run.SessionID, repository)
			res.PullRequest = ToProto(pr)
			return res, err
		case !res.GetPending(), time.Now().After(deadline):
			return res, nil
		}
		if err := changes.Wait(ctx, time.Until(deadline)); err != nil {
			return nil, err
		}
	}
}
