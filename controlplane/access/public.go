package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"buf.build/go/protovalidate"
	"connectrpc.com/connect"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
)

// public returns what the caller may know of an error, and logs what they may not.
func (g *Guard) public(ctx context.Context, procedure string, err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		return refusal
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if invalid, ok := errors.AsType[*protovalidate.ValidationError](err); ok {
		return violations(invalid)
	}
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch pg.Code {
		case "22021", "22P05": // in text, and in JSON
			return refuse.Invalid("text cannot contain a NUL character; is it UTF-16 or binary?")
		case "DB001": // raised by limit_rows
			return refuse.TooMuch("%s", pg.Message)
		}
	}
	reference := rand.Text()[:10]
	g.Log.Error("an operation failed", "procedure", procedure, "reference", reference, "error", err)
	return connect.NewError(connect.CodeInternal,
		fmt.Errorf("the control plane failed; its log has the cause under the reference %s", reference))
}

// violations names the first few fields that are wrong, in words and as a detail.
func violations(invalid *protovalidate.ValidationError) error {
	const most = 5
	invalid.Violations = invalid.Violations[:min(len(invalid.Violations), most)]
	var parts []string
	for _, v := range invalid.Violations {
		parts = append(parts, protovalidate.FieldPathString(v.Proto.GetField())+": "+v.Proto.GetMessage())
	}
	refusal := connect.NewError(connect.CodeInvalidArgument, errors.New(strings.Join(parts, "; ")))
	if detail, err := connect.NewErrorDetail(invalid.ToProto()); err == nil {
		refusal.AddDetail(detail)
	}
	return refusal
}
