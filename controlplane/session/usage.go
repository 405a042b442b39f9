package session

import (
	"context"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Spent returns what a Run has used, in all its attempts.
func Spent(ctx context.Context, q *db.Queries, run db.Run) (*v1.Usage, error) {
	rows, err := q.ListStepUsages(ctx, run.OrganizationID, []uuid.UUID{run.SessionID})
	total := &v1.Usage{}
	for _, row := range rows {
		if row.RunNumber == run.Number {
			total.Add(usageOf(row))
		}
	}
	return total, err
}

func usageOf(row db.StepUsage) *v1.Usage {
	return &v1.Usage{
		Turns: row.Turns, InputTokens: row.InputTokens, OutputTokens: row.OutputTokens,
		CacheReadTokens: row.CacheReadTokens, CacheWriteTokens: row.CacheWriteTokens, CostMicros: row.CostMicros,
	}
}
