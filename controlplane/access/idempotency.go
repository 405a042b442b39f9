package access

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/operation"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	maxKeyBytes    = 255
	maxAnswerBytes = 2 << 20
	// keyedLimit is how long a keyed call may take. One that is older and not done has broken off.
	keyedLimit = 2 * time.Minute
)

// keyedCall is a change that came with an idempotency key.
type keyedCall struct {
	*Guard
	op           operation.Operation
	caller       Caller
	organization uuid.NullUUID
	key          string
	digest       [sha256.Size]byte
}

// once makes a change at most once for each key, and gives a repeat the first answer.
func (g *Guard) once(ctx context.Context, req connect.AnyRequest, change connect.UnaryFunc) (connect.AnyResponse, error) {
	call := keyedCall{Guard: g, op: operationOf(req.Spec()), caller: From(ctx), key: strings.Trim(req.Header().Get(v1.IdempotencyHeader), `"`)}
	if call.key == "" || call.op.ReadOnly() || !call.caller.Person.Valid {
		return change(ctx, req)
	}
	if len(call.key) > maxKeyBytes || strings.ContainsFunc(call.key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, refuse.Invalid("an %s is at most %d characters of ASCII", v1.IdempotencyHeader, maxKeyBytes)
	}
	request, err := proto.MarshalOptions{Deterministic: true}.Marshal(req.Any().(proto.Message))
	if err != nil {
		return nil, err
	}
	call.digest = sha256.Sum256(request)
	call.organization = uuid.NullUUID{UUID: call.caller.Organization, Valid: call.caller.Organization != uuid.Nil}

	// A client that hangs up is the one that will ask again, so the change goes on to a known end.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keyedLimit)
	defer cancel()
	begun, err := g.Store.BeginKeyedCall(ctx, db.BeginKeyedCallParams{
		PersonID: call.caller.Person.UUID, OrganizationID: call.organization, Key: call.key,
		Operation: call.op.GetName(), Credential: call.caller.credential(), SealedRequest: g.Key.Seal(call.digest[:], call.place("request")),
	})
	if err != nil {
		return nil, err
	} else if begun == 0 {
		return call.replay(ctx)
	}
	res, err := change(ctx, req)
	if failure := call.record(ctx, res, err); failure != nil {
		g.Log.Warn("could not record the end of a keyed call", "operation", call.op.GetName(), "error", failure)
	}
	return res, err
}

func (c keyedCall) place(part string) string {
	return fmt.Sprintf("%s of the call %q by %s in %s", part, c.key, c.caller.Person.UUID, c.caller.Organization)
}

// record keeps an answer. A refusal changed nothing, so it frees the key. After a failure nobody
// knows, and the key stays taken.
func (c keyedCall) record(ctx context.Context, res connect.AnyResponse, err error) error {
	if _, refused := refuse.Reason(err); refused && connect.CodeOf(err) != connect.CodeInternal {
		return c.Store.ForgetKeyedCall(ctx, c.caller.Person.UUID, c.organization, c.key)
	} else if err != nil {
		return nil //nolint:nilerr // the caller returns it
	}
	answer, err := proto.Marshal(res.Any().(proto.Message))
	finished := db.FinishKeyedCallParams{PersonID: c.caller.Person.UUID, OrganizationID: c.organization, Key: c.key}
	if err == nil && len(answer) <= maxAnswerBytes {
		finished.SealedAnswer = c.Key.Seal(answer, c.place("answer"))
	}
	return c.Store.FinishKeyedCall(ctx, finished)
}

func (c keyedCall) replay(ctx context.Context) (connect.AnyResponse, error) {
	row, err := c.Store.GetKeyedCall(ctx, c.caller.Person.UUID, c.organization, c.key)
	if db.Missing(err) { // the first call has just been refused
		return nil, c.busy()
	} else if err != nil {
		return nil, err
	}
	first := row.KeyedCall
	digest, err := c.Key.Open(first.SealedRequest, c.place("request"))
	switch {
	case err != nil:
		return nil, err
	case first.Operation != c.op.GetName() || !bytes.Equal(digest, c.digest[:]):
		return nil, refuse.Invalid("the %s %q came with another request before; use a new key for each change", v1.IdempotencyHeader, c.key)
	case !first.Done && row.Age < keyedLimit:
		return nil, c.busy()
	case !first.Done:
		return nil, refuse.NotReady("the first call with this %s broke off; see whether it took effect, and if not use a new key", v1.IdempotencyHeader)
	case first.SealedAnswer == nil || first.Credential != c.caller.credential(): // a narrower token must not read a wider one's answer
		return nil, refuse.Exists("the call with this %s has succeeded before, and its answer cannot be given again", v1.IdempotencyHeader)
	}
	answer, err := c.Key.Open(first.SealedAnswer, c.place("answer"))
	if err != nil {
		return nil, err
	}
	res := connect.NewResponse(dynamicpb.NewMessage(c.op.Method.Output()))
	res.Header().Set("Idempotent-Replayed", "true")
	return res, proto.Unmarshal(answer, res.Msg)
}

func (c keyedCall) busy() error {
	err := connect.NewError(connect.CodeAborted, fmt.Errorf("a call with this %s is still under way; try again in 1s", v1.IdempotencyHeader))
	err.Meta().Set("Retry-After", "1")
	return err
}
