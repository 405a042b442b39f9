package session

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/seal"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Checkpoints keeps each Session's latest checkpoint and diffs, encrypted: they are private code.
type Checkpoints struct {
	Key seal.Key
}

// Save replaces the checkpoint of a Run's Session.
func (c Checkpoints) Save(ctx context.Context, tx db.Tx, run db.Run, checkpoint *runnerv1.Checkpoint, diffs []*v1.Diff) error {
	state, err := proto.Marshal(checkpoint)
	if err != nil {
		return err
	}
	patches, err := proto.Marshal(&v1.GetDiffResponse{Diffs: diffs})
	if err != nil {
		return err
	}
	return tx.SaveCheckpoint(ctx, db.SaveCheckpointParams{
		OrganizationID: run.OrganizationID, SessionID: run.SessionID,
		SealedCheckpoint: c.Key.Seal(state, place("checkpoint", run.SessionID)),
		SealedDiffs:      c.Key.Seal(patches, place("diffs", run.SessionID)),
	})
}

// Load returns the checkpoint of a Run's Session, which is empty if none was saved.
func (c Checkpoints) Load(ctx context.Context, q *db.Queries, run db.Run) (*runnerv1.Checkpoint, error) {
	checkpoint := &runnerv1.Checkpoint{}
	sealed, err := q.GetCheckpoint(ctx, run.OrganizationID, run.SessionID)
	return checkpoint, c.open(sealed, err, place("checkpoint", run.SessionID), checkpoint)
}

// Attachment returns the content of one of a Session's attachments.
func (c Checkpoints) Attachment(ctx context.Context, q *db.Queries, session db.Session, name string) ([]byte, error) {
	sealed, err := q.GetAttachment(ctx, session.OrganizationID, session.ID, name)
	if err != nil {
		return nil, err
	}
	return c.Key.Open(sealed, place("attachment "+name, session.ID))
}

// Diffs returns a Session's change so far.
func (c Checkpoints) Diffs(ctx context.Context, q *db.Queries, session db.Session) ([]*v1.Diff, error) {
	res, err := c.diffs(ctx, q, session)
	return res.GetDiffs(), err
}

func (c Checkpoints) diffs(ctx context.Context, q *db.Queries, session db.Session) (*v1.GetDiffResponse, error) {
	diffs := &v1.GetDiffResponse{}
	sealed, err := q.GetDiffs(ctx, session.OrganizationID, session.ID)
	if db.Missing(err) && session.ExpiredAt != nil {
		return nil, expired(session)
	}
	return diffs, c.open(sealed, err, place("diffs", session.ID), diffs)
}

// open decodes the result of a query, leaving into empty if there was no row.
func (c Checkpoints) open(sealed []byte, err error, place string, into proto.Message) error {
	if db.Missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	raw, err := c.Key.Open(sealed, place)
	if err != nil {
		return fmt.Errorf("open the %s: %w", place, err)
	}
	return proto.Unmarshal(raw, into)
}

func place(what string, session uuid.UUID) string { return what + " " + session.String() }
