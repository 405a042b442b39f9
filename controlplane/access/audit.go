package access

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"github.com/google/uuid"
	"github.com/sqlc-dev/pqtype"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/operation"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// identifying are the fields that say what an operation acted on. Content is never recorded.
var identifying = []protoreflect.Name{"name", "key", "project", "model", "url", "host", "email", "member", "role"}

// audit records a person's change, or a refusal of one. The change stands even if this fails.
// The target comes from the first message that names one. That should be the response, since a
// request may hold fields that were ignored, and so never checked. Its required ones never are.
func (g *Guard) audit(ctx context.Context, caller Caller, op operation.Operation, allowed bool, messages ...proto.Message) {
	if caller.Runner.Valid || caller.Organization == uuid.Nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()

	fields := Target{}
	for _, message := range messages {
		identify(message.ProtoReflect(), fields, len(fields) > 0)
	}
	err := Record(ctx, g.Store.Queries, caller, op.GetName(), allowed, fields)
	if err != nil {
		g.Log.Error("could not write to the audit log", "operation", op.GetName(), "error", err)
	}
}

// Target says what was acted on, by the name of the field that said so.
type Target map[protoreflect.Name]string

// Record writes to the Caller's Organization's audit log. The Guard does so for every operation,
// so it is only for a change that comes with no Organization, such as joining one.
func Record(ctx context.Context, q *db.Queries, caller Caller, operation string, allowed bool, target Target) error {
	encoded, err := json.Marshal(target)
	if err != nil {
		return err
	}
	return q.Audit(ctx, db.AuditParams{
		ID: caller.Organization, PersonID: caller.Person, Actor: caller.Actor(), TokenID: caller.Token, Token: caller.TokenName,
		Channel: caller.Channel, Address: caller.Address,
		Operation: operation, Allowed: allowed, Target: pqtype.NullRawMessage{RawMessage: encoded, Valid: len(target) > 0},
	})
}

// identify adds a message's identifying fields. To amend, it adds only required ones that are lacking.
func identify(message protoreflect.Message, into Target, amend bool) {
	for field, value := range message.Range {
		switch {
		case field.IsList(), field.IsMap(), field.Options().(*descriptorpb.FieldOptions).GetDebugRedact():
		case amend && (into[field.Name()] != "" || !proto.GetExtension(field.Options(), validate.E_Field).(*validate.FieldRules).GetRequired()):
		case field.Message() != nil:
			identify(value.Message(), into, amend)
		case !slices.Contains(identifying, field.Name()):
		case field.Enum() != nil:
			into[field.Name()] = operation.RoleName(v1.Role(value.Enum()))
		case field.Name() == "url":
			into[field.Name()], _, _ = strings.Cut(value.String(), "?") // a query may hold a key
		default:
			into[field.Name()] = value.String()
		}
	}
}
