package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/internal/jobs"
	"github.com/devboxes/devboxes/controlplane/internal/prose"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	maxTextLength = 4000
	maxPathLength = 500
	// maxPostsPerRun bounds a Run's Reviews on one pull request, and its comments there.
	maxPostsPerRun = 20
)

// SubmitReview has a Review posted, and notes whether it approved. With no pull request it does
// nothing. The caller has fenced tx with the Run's lease, as for all that a Run submits.
func (*Service) SubmitReview(ctx context.Context, tx db.Tx, run db.Run, req *runnerv1.SubmitReviewRequest) error {
	publication, err := tx.GetPublication(ctx, run.OrganizationID, run.SessionID, req.GetRepository())
	if db.Missing(err) || err == nil && publication.Commit != req.GetCommit() {
		return refuse.Invalid("no push of that commit was recorded")
	} else if err != nil {
		return err
	}
	review, err := writeReview(req)
	if err != nil {
		return err
	}
	if _, err := tx.GetPullRequest(ctx, run.OrganizationID, run.SessionID, req.GetRepository()); db.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	if first, err := queueForRun(ctx, tx, run, review); err != nil || !first {
		return err
	}
	approval := db.SetApprovedCommitParams{OrganizationID: run.OrganizationID, SessionID: run.SessionID, Repository: req.GetRepository()}
	if req.GetApproved() {
		approval.ApprovedCommit = req.GetCommit()
	}
	return tx.SetApprovedCommit(ctx, approval)
}

func writeReview(req *runnerv1.SubmitReviewRequest) (post, error) {
	review := post{repository: req.GetRepository(), kind: db.PostKindReview, id: req.GetId(), Commit: req.GetCommit(), Approved: req.GetApproved()}
	verdict := "changes needed"
	if req.GetApproved() {
		verdict = "approved"
	}
	parts := []string{fmt.Sprintf("**Review by devboxes** of %s: %s.", forge.Code(short(req.GetCommit())), verdict), forge.Inert(req.GetSummary())}
	for _, finding := range req.GetFindings() {
		if utf8.RuneCountInString(finding.GetText()) > maxTextLength || utf8.RuneCountInString(finding.GetPath()) > maxPathLength {
			return post{}, refuse.Invalid("a finding's text can be at most %d characters, and its path %d", maxTextLength, maxPathLength)
		}
		if finding.GetPath() == "" || finding.GetLine() <= 0 {
			parts = append(parts, prose.Heading(finding), forge.Inert(finding.GetText()))
			continue
		}
		heading := prose.Heading(&v1.Finding{Id: finding.GetId(), Severity: finding.GetSeverity()})
		review.Notes = append(review.Notes, lineNote{
			Path: prose.Clip(finding.GetPath(), utf8.UTFMax*maxPathLength), Line: int(finding.GetLine()), Body: heading + "\n\n" + forge.Inert(finding.GetText()),
		})
	}
	review.Body = strings.Join(parts, "\n\n")
	return review, nil
}

// SubmitComment has an agent's comment posted on each of the Session's open pull requests.
func (*Service) SubmitComment(ctx context.Context, tx db.Tx, run db.Run, req *runnerv1.SubmitCommentRequest) error {
	pulls, err := tx.ListPullRequests(ctx, run.OrganizationID, []uuid.UUID{run.SessionID})
	if err != nil {
		return err
	}
	pulls = slices.DeleteFunc(pulls, func(pr db.PullRequest) bool { return pr.State != db.PullRequestStateOpen })
	if len(pulls) == 0 {
		return refuse.NotReady("the Session has no open pull request to comment on")
	}
	body := forge.Inert(strings.TrimSpace(req.GetText()))
	if strings.TrimSpace(body) == "" {
		return refuse.Invalid("the comment is blank")
	}
	for _, pr := range pulls {
		if _, err := queueForRun(ctx, tx, run, post{repository: pr.Repository, kind: db.PostKindComment, id: req.GetId(), Body: body}); err != nil {
			return err
		}
	}
	return nil
}

// queueForRun is queue for a post whose id a Runner chose.
func queueForRun(ctx context.Context, tx db.Tx, run db.Run, p post) (first bool, err error) {
	p.run, p.id = run.Number, fmt.Sprintf("%d %s", run.Number, p.id)
	if first, err = queue(ctx, tx, db.Session{OrganizationID: run.OrganizationID, ID: run.SessionID}, p); err != nil || !first {
		return false, err
	}
	count, err := tx.CountPosts(ctx, db.CountPostsParams{
		OrganizationID: run.OrganizationID, SessionID: run.SessionID, Repository: p.repository, RunNumber: run.Number, Kind: p.kind,
	})
	if err == nil && count > maxPostsPerRun {
		err = refuse.NotReady("a Run can post at most %d %ss on a pull request", maxPostsPerRun, p.kind)
	}
	return true, err
}

// SubmitAnswers has comments answered where they were made. One that has an answer keeps it.
func (*Service) SubmitAnswers(ctx context.Context, tx db.Tx, run db.Run, req *runnerv1.SubmitAnswersRequest) error {
	comments, err := tx.ListComments(ctx, run.OrganizationID, run.SessionID)
	if err != nil {
		return err
	}
	given := map[string]db.Comment{}
	for _, c := range comments {
		if c.Fate == db.CommentFateTaken && c.RunNumber <= run.Number {
			given[c.ID] = c
		}
	}
	for _, a := range req.GetAnswers() {
		comment, ok := given[a.GetId()]
		if !ok {
			return refuse.Invalid("the Run was given no comment with the id %.20q", a.GetId())
		}
		if utf8.RuneCountInString(a.GetText()) > maxTextLength {
			return refuse.Invalid("an answer can be at most %d characters", maxTextLength)
		}
		plain := "Nothing was changed for this."
		if a.GetFixed() {
			plain = "Changed."
		}
		if err := answer(ctx, tx, comment, forge.Inert(cmp.Or(strings.TrimSpace(a.GetText()), plain))); err != nil {
			return err
		}
	}
	return nil
}

func answer(ctx context.Context, tx db.Tx, c db.Comment, markdown string) error {
	if c.Thread == "" {
		_, name, _ := strings.Cut(c.Author, ":")
		markdown = prose.Link("In reply to "+forge.Code(name), c.URL) + ":\n\n" + markdown
	}
	_, err := queue(ctx, tx, db.Session{OrganizationID: c.OrganizationID, ID: c.SessionID}, post{
		repository: c.Repository, kind: db.PostKindAnswer, id: c.ID, run: c.RunNumber, Body: markdown, Thread: c.Thread, Path: c.Path, Line: int(c.Line),
	})
	return err
}

var unanswered = map[db.RunState]string{
	db.RunStateSucceeded: "finished without answering it",
	db.RunStateFailed:    "failed",
	db.RunStateCancelled: "was cancelled",
}

// RunEnded answers the comments that a Run did not, and prompts a look: repairs and merges wait for it.
func (*Service) RunEnded(ctx context.Context, tx db.Tx, ended jobs.RunEnded) error {
	if _, err := tx.LockSession(ctx, ended.Organization, ended.Session); db.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	owed, err := tx.ListRunComments(ctx, ended.Organization, ended.Session, ended.Run)
	if err != nil {
		return err
	}
	for _, row := range owed {
		// The Run's own reason may quote a sandbox or name settings, which are not for a public page.
		note := fmt.Sprintf("The Run for this comment %s. `devboxes status %s` has more.", unanswered[row.State], row.Key)
		if err := answer(ctx, tx, row.Comment, note); err != nil {
			return err
		}
	}
	return hasten(ctx, tx, ended.Organization, ended.Session)
}
