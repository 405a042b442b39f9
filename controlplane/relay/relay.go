// Package relay carries requests to a forge or a tool server that only a Runner can reach. A request
// waits in Postgres for whichever replica holds that Runner's stream, and its answer comes back the same way.
package relay

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/seal"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// Relay is a replica's part in both ends of a call.
type Relay struct {
	Store *db.Store
	Key   seal.Key
	Hub   *wake.Hub
	Log   *slog.Logger
}

// Take returns the calls that wait for a Runner, and never the same one twice: a call that is lost
// on its way fails, so no write is made again unknown to its caller.
func (r *Relay) Take(ctx context.Context, organization, runner, listener uuid.UUID) ([]*runnerv1.ForgeCall, error) {
	rows, err := r.Store.TakeForgeCalls(ctx, organization, runner, listener)
	if err != nil {
		return nil, err
	}
	calls := make([]*runnerv1.ForgeCall, len(rows))
	for i, row := range rows {
		calls[i] = &runnerv1.ForgeCall{}
		if err := r.open(row.SealedCall, "call", organization, row.ID, calls[i]); err != nil {
			return nil, err
		}
		calls[i].Id, calls[i].Timeout = row.ID.String(), durationpb.New(row.Timeout)
	}
	return calls, nil
}

// Answer takes a Runner's answer to a call that was sent to it, and ignores any other.
func (r *Relay) Answer(ctx context.Context, organization, runner uuid.UUID, answer *runnerv1.RelayAnswerRequest) error {
	id := uuid.MustParse(answer.GetId())
	sealed, err := r.seal(answer, "answer", organization, id)
	if err != nil {
		return err
	}
	return r.Store.InTx(ctx, func(tx db.Tx) error {
		found, err := tx.AnswerForgeCall(ctx, db.AnswerForgeCallParams{ID: id, OrganizationID: organization, RunnerID: runner, SealedAnswer: sealed})
		if err != nil || found == 0 {
			return err
		}
		return wake.Answer(id).Notify(ctx, tx)
	})
}

func (r *Relay) seal(message proto.Message, part string, organization, id uuid.UUID) ([]byte, error) {
	plain, err := proto.Marshal(message)
	return r.Key.Seal(plain, place(part, organization, id)), err
}

func (r *Relay) open(sealed []byte, part string, organization, id uuid.UUID, into proto.Message) error {
	plain, err := r.Key.Open(sealed, place(part, organization, id))
	if err != nil {
		return err
	}
	return proto.Unmarshal(plain, into)
}

func place(part string, organization, id uuid.UUID) string {
	return fmt.Sprintf("relay %s %s %s", part, organization, id)
}
