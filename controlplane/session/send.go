package session

import (
	"context"
	"strings"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/eventlog"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	maxMessages     = 1000
	maxSessionBytes = 2 << 20
	// maxRunBytes keeps a Run's messages inside one environment variable, which Linux caps at 128 KiB.
	maxRunBytes = 100_000
)

// SendMessage implements session.send. The message joins a follow-up Run that no Runner has seen
// yet, or else gets a new Run. Claims take the same lock, so it cannot slip between the two.
func (s *Service) SendMessage(ctx context.Context, req *v1.SendMessageRequest) (*v1.SendMessageResponse, error) {
	text, err := cleanMessage(req.GetText())
	if err != nil {
		return nil, err
	}
	session, err := s.find(ctx, req.GetKey())
	if err != nil {
		return nil, err
	}
	if err := s.Publisher.Refresh(ctx, session.OrganizationID, session.ID); err != nil {
		return nil, err
	}
	res := &v1.SendMessageResponse{}
	err = s.Store.InTx(ctx, func(tx db.Tx) error {
		if session, err = tx.LockSession(ctx, session.OrganizationID, session.ID); err != nil {
			return err
		}
		res.Run, err = s.followUp(ctx, tx, session, text)
		return err
	})
	if err != nil {
		return nil, err
	}
	res.Session, err = s.view(ctx, session)
	return res, err
}

func (s *Service) followUp(ctx context.Context, tx db.Tx, session db.Session, text string) (run int32, err error) {
	if session.EndedAt != nil {
		return 0, refuse.NotReady("%s has ended, as its pull requests are merged or closed; start a new task with `devboxes create`", session.Key)
	}
	last, err := tx.GetLastRun(ctx, session.OrganizationID, session.ID)
	if err != nil {
		return 0, err
	}
	sent, err := tx.MeasureMessages(ctx, last.Number, session.OrganizationID, session.ID)
	if err != nil {
		return 0, err
	}
	size := int64(len(text))
	if sent.Messages >= maxMessages || sent.Bytes+size > maxSessionBytes {
		return 0, refuse.TooMuch("a Session takes at most %d messages and %d MiB of them; start a new task", maxMessages, maxSessionBytes>>20)
	}
	if last.Number > 1 && last.State == db.RunStateQueued && last.Attempt == 0 && sent.RunBytes+size <= maxRunBytes {
		return last.Number, addMessage(ctx, tx, session, last.Number, text)
	}
	if err := readoptRepositories(ctx, tx, session); err != nil {
		return 0, err
	}
	return last.Number + 1, s.queue(ctx, tx, session, last.Number+1, text)
}

// queue adds a Run, unless it could only fail for want of a model.
func (s *Service) queue(ctx context.Context, tx db.Tx, session db.Session, number int32, text string) error {
	plan, err := s.Plan(ctx, tx.Queries, session)
	if err != nil {
		return err
	}
	err = tx.CreateRun(ctx, db.CreateRunParams{OrganizationID: session.OrganizationID, SessionID: session.ID, Number: number, Local: plan.local()})
	if err != nil {
		return err
	}
	if err := addMessage(ctx, tx, session, number, text); err != nil {
		return err
	}
	queued := &v1.Event{Run: number, Kind: &v1.Event_RunChanged{RunChanged: &v1.RunChanged{State: v1.RunState_RUN_STATE_QUEUED}}}
	if err := eventlog.Append(ctx, tx, session.OrganizationID, session.ID, queued); err != nil {
		return err
	}
	return wake.Work(session.OrganizationID).Notify(ctx, tx)
}

func addMessage(ctx context.Context, tx db.Tx, session db.Session, run int32, text string) error {
	caller := access.From(ctx)
	err := tx.AddMessage(ctx, db.AddMessageParams{
		OrganizationID: session.OrganizationID, SessionID: session.ID, RunNumber: run, PersonID: caller.Person, Text: text,
	})
	if err != nil {
		return err
	}
	return eventlog.Append(ctx, tx, session.OrganizationID, session.ID, &v1.Event{
		Run: run, Kind: &v1.Event_MessageSent{MessageSent: &v1.MessageSent{Author: caller.Name, Text: text}},
	})
}

// cleanMessage drops what an editor or a pipe adds to text.
func cleanMessage(text string) (string, error) {
	text = strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
	if text == "" {
		return "", refuse.Invalid("the text is blank; say what should be done")
	}
	return text, nil
}
