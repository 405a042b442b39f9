package session

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// KeepResults stores what a Run has to show, in the transaction that ends it.
func KeepResults(ctx context.Context, tx db.Tx, run db.Run, answer string, results []*v1.RunResult) error {
	if proto.Size(&v1.Run{Results: results}) > runnerv1.MaxResultBytes {
		return refuse.TooMuch("a Run's results can be at most %d MiB", runnerv1.MaxResultBytes>>20)
	}
	payload, err := proto.Marshal(&v1.Run{Answer: answer, Results: results})
	if err != nil || len(payload) == 0 {
		return err
	}
	return tx.SetRunResults(ctx, db.SetRunResultsParams{OrganizationID: run.OrganizationID, SessionID: run.SessionID, RunNumber: run.Number, Payload: payload})
}

func viewResults(ctx context.Context, q *db.Queries, session db.Session, byNumber map[int32]*v1.Run) error {
	rows, err := q.ListRunResults(ctx, session.OrganizationID, session.ID)
	for _, row := range rows {
		if run := byNumber[row.RunNumber]; run != nil && err == nil {
			err = proto.UnmarshalOptions{Merge: true}.Unmarshal(row.Payload, run)
		}
	}
	return err
}
