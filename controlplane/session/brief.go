package session

import (
	"context"
	"fmt"

	"github.com/devboxes/devboxes/db"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Brief adds to a Run's Assignment all that people have told its Session, up to that Run:
// messages, decisions and attachments.
func (s *Service) Brief(ctx context.Context, q *db.Queries, run db.Run, a *runnerv1.Assignment) error {
	messages, err := q.ListMessages(ctx, run.OrganizationID, run.SessionID, run.Number)
	if err != nil {
		return err
	}
	for _, m := range messages {
		a.Messages = append(a.Messages, &runnerv1.Message{
			Run: m.RunNumber, Text: m.Text, Cancelled: m.State == db.RunStateCancelled, Comments: m.Comments, MergeBase: m.MergeBase,
		})
	}
	decisions, err := q.ListDecisions(ctx, run.OrganizationID, run.SessionID, run.Number)
	if err != nil {
		return err
	}
	for _, d := range decisions {
		a.Decisions = append(a.Decisions, &v1.Decision{Pause: d.PauseID, Approved: d.Approved, Text: d.Text, Author: d.Author, Waived: d.Waived})
	}
	attachments, err := q.ListAttachments(ctx, run.OrganizationID, run.SessionID, run.Number)
	if err != nil {
		return err
	}
	for _, row := range attachments {
		content, err := s.Checkpoints.Key.Open(row.SealedContent, place("attachment "+row.Name, run.SessionID))
		if err != nil {
			return fmt.Errorf("open the attachment %s: %w", row.Name, err)
		}
		a.Attachments = append(a.Attachments, &runnerv1.Attachment{Name: row.Name, Content: content})
	}
	return nil
}
