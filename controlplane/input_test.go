package controlplane_test

import (
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/devboxes/devboxes/internal/operation"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// variants returns, for each string that a message could hold, a copy in which edit has changed it.
func variants(message protoreflect.Message, edit func(string) string) map[string]proto.Message {
	found := map[string]proto.Message{}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		with := func(path string, value protoreflect.Value) {
			changed := proto.Clone(message.Interface()).ProtoReflect()
			if field.IsList() {
				changed.Mutable(field).List().Append(value)
			} else {
				changed.Set(field, value)
			}
			found[string(field.Name())+path] = changed.Interface()
		}
		value := message.Get(field)
		if field.IsList() {
			value = message.NewField(field).List().NewElement()
		}
		switch {
		case field.IsMap():
		case field.Kind() == protoreflect.StringKind:
			with("", protoreflect.ValueOfString(edit(value.String())))
		case field.Message() != nil:
			inner := value.Message()
			if !inner.IsValid() {
				inner = inner.New()
			}
			for path, changed := range variants(inner, edit) {
				with("."+path, protoreflect.ValueOfMessage(changed.ProtoReflect()))
			}
		}
	}
	return found
}

func TestNoStringOfAnyRequestCausesAnInternalError(t *testing.T) {
	t.Parallel()
	r := start(t)
	unchanged := furnish(t, r, "unchanged")
	for _, c := range everyRPC() {
		op, ours := operation.Of(c.method), unchanged
		if !op.ReadOnly() && !c.GetPersonal() && len(variants(op.NewRequest().ProtoReflect(), strings.Clone)) > 0 {
			ours = furnish(t, r, c.GetName())
		}
		var client any = ours.owner
		if c.GetRunner() {
			client = ours.run.by
		} else if c.GetPersonal() {
			client = r.signedIn(c.GetName() + "@example.com")
		}
		request := operationCases(ours.run.GetLease())[c.GetName()].request
		for _, odd := range []string{"\x00", "'; --\\%_\n"} {
			for path, changed := range variants(request.ProtoReflect(), func(text string) string { return text + odd }) {
				_, code := c.invoke(t, client, changed)
				assert.NotContains(t, []connect.Code{connect.CodeInternal, connect.CodeUnknown}, code, "%s with %q in %s", c.GetName(), odd, path)
			}
		}
	}
}

func TestEveryStringThatAPersonSendsHasALimit(t *testing.T) {
	t.Parallel()
	r := start(t)
	inOrganization, signedIn := furnish(t, r, "acme").owner, r.signedIn("someone@example.com")
	long := strings.Repeat("a", 300_000)
	for _, c := range everyRPC() {
		p := inOrganization
		if c.GetRunner() {
			continue
		} else if c.GetPersonal() {
			p = signedIn
		}
		for path, changed := range variants(operationCases(nil)[c.GetName()].request.ProtoReflect(), func(string) string { return long }) {
			_, code := c.invoke(t, p, changed)
			assert.Equal(t, connect.CodeInvalidArgument, code, "%s: %s", c.GetName(), path)
		}
	}
}

func TestANULFromAPersonIsRefusedByName(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	key := p.create("Work")
	const utf16 = "F\x00i\x00x\x00"
	refused(t, connect.CodeInvalidArgument, "NUL", p.CreateSession, &v1.CreateSessionRequest{Task: utf16})
	refused(t, connect.CodeInvalidArgument, "NUL", p.SendMessage, &v1.SendMessageRequest{Key: key, Text: utf16})
	refused(t, connect.CodeInvalidArgument, "NUL", p.SetSecret, &v1.SetSecretRequest{Name: "DB", Value: utf16})
	refused(t, connect.CodeInvalidArgument, "NUL", p.UpdateProject, updating(&v1.Project{Name: "api", Workspace: &v1.Workspace{TestCommand: utf16}}, "workspace"))
	assert.Len(t, p.session(key).GetRuns(), 1)
	assert.Equal(t, "API-2", p.create("Work"))
}

func TestANULFromASandboxLosesNothing(t *testing.T) {
	t.Parallel()
	p := start(t).acme()
	key := p.create("Work")
	n := p.runner("one")
	call(t, n.Claim, &runnerv1.ClaimRequest{Problem: "docker said \x00"})
	run := n.claim()
	run.append(0, output("binary \x00")...)
	call(t, n.Finish, &runnerv1.FinishRequest{Lease: run.GetLease(), State: failed, Reason: "it printed \x00"})
	assert.Equal(t, []string{"binary \x00"}, printed(p.log(key)))
	assert.Equal(t, "it printed \ufffd", p.run(key, 1).GetReason())
}
