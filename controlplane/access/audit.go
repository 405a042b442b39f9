package access

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sqlc-dev/pqtype"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// identifying are the fields that say what an operation acted on. Content is never recorded.
var identifying = []protoreflect.Name{"name", "key", "project", "model", "url", "host"}

// audit records a person's change, or a refusal of one. The change stands even if this fails.
// The target comes from the first message that names one. That should be the response, since a
// request may hold fields that were ignored, and so never checked.
func (g *Guard) audit(ctx context.Context, caller Caller, op *v1.Operation, allowed bool, messages ...proto.Message) {
	if !caller.Person.Valid {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()

	fields := map[protoreflect.Name]string{}
	for _, message := range messages {
		if identify(message.ProtoReflect(), fields); len(fields) > 0 {
			break
		}
	}
	target, err := json.Marshal(fields)
	if err == nil {
		err = g.Store.Audit(ctx, db.AuditParams{
			OrganizationID: caller.Organization, PersonID: caller.Person.UUID, TokenID: caller.token, Address: caller.Address,
			Operation: op.GetName(), Allowed: allowed, Target: pqtype.NullRawMessage{RawMessage: target, Valid: len(fields) > 0},
		})
	}
	if err != nil {
		g.Log.Error("could not write to the audit log", "operation", op.GetName(), "error", err)
	}
}

func identify(message protoreflect.Message, into map[protoreflect.Name]string) {
	for field, value := range message.Range {
		switch {
		case field.IsList(), field.IsMap(), field.Options().(*descriptorpb.FieldOptions).GetDebugRedact():
		case field.Message() != nil:
			identify(value.Message(), into)
		case slices.Contains(identifying, field.Name()):
			into[field.Name()] = value.String()
		}
	}
}
