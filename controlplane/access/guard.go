package access

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"

	"buf.build/go/protovalidate"
	"connectrpc.com/connect"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

var (
	errNoToken  = errors.New("no token was sent; set the header Authorization: Bearer TOKEN")
	errBadToken = errors.New("the token is not valid here, or was revoked")
)

var roles = map[db.MemberRole]v1.Role{
	db.MemberRoleViewer: v1.Role_ROLE_VIEWER,
	db.MemberRoleMember: v1.Role_ROLE_MEMBER,
	db.MemberRoleAdmin:  v1.Role_ROLE_ADMIN,
	db.MemberRoleOwner:  v1.Role_ROLE_OWNER,
}

// Guard stands in front of every operation.
type Guard struct {
	Store  *db.Store
	Signer *Signer
	Log    *slog.Logger
}

// Options puts a Connect handler behind the Guard, taking requests of up to maxBytes.
func (g *Guard) Options(maxBytes int) connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithReadMaxBytes(maxBytes),
		connect.WithRequestGate(g.admit), // before a stranger's body is read
		connect.WithInterceptors(interceptor{g}),
		connect.WithRecover(func(_ context.Context, _ connect.Spec, _ http.Header, cause any) error {
			return fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}),
	)
}

// RunnersOnly passes on a plain HTTP request only if it carries a Runner's token.
func (g *Guard) RunnersOnly(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		caller, err := g.authenticate(r.Context(), r.Header)
		if err == nil && !caller.Runner.Valid {
			err = connect.NewError(connect.CodePermissionDenied, errors.New("the token is not a Runner's"))
		}
		if err != nil {
			_ = connect.NewErrorWriter().Write(w, r, g.public(r.Context(), r.URL.Path, err))
			return
		}
		next(w, r)
	}
}

func (g *Guard) admit(ctx context.Context, spec connect.Spec, peer connect.Peer, header http.Header) (context.Context, error) {
	caller, err := g.authenticate(ctx, header)
	if err != nil {
		return nil, g.public(ctx, spec.Procedure, err)
	}
	caller.Address = inet(peer.Addr)
	if op := operation(spec); !caller.may(op) {
		g.audit(ctx, caller, op, false)
		needs := "a Runner's token"
		if !op.GetRunner() {
			needs = "the role " + strings.ToLower(strings.TrimPrefix(op.GetRole().String(), "ROLE_"))
		}
		if caller.Runner.Valid {
			needs += "; a Runner's token is for `devboxes-runner run` alone"
		}
		return nil, connect.NewError(connect.CodePermissionDenied, fmt.Errorf("%s needs %s", op.GetName(), needs))
	}
	return context.WithValue(ctx, callerKey{}, caller), nil
}

// authenticate costs one query.
func (g *Guard) authenticate(ctx context.Context, header http.Header) (Caller, error) {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return Caller{}, connect.NewError(connect.CodeUnauthenticated, errNoToken)
	}
	audience, id, err := g.Signer.verify(strings.TrimSpace(token))
	if err != nil {
		return Caller{}, connect.NewError(connect.CodeUnauthenticated, errBadToken)
	}
	var caller Caller
	if audience == runnerAudience {
		caller, err = g.runner(ctx, id)
	} else {
		caller, err = g.person(ctx, id)
	}
	if db.Missing(err) {
		return Caller{}, connect.NewError(connect.CodeUnauthenticated, errBadToken)
	}
	return caller, err
}

func (g *Guard) runner(ctx context.Context, id uuid.UUID) (Caller, error) {
	row, err := g.Store.AuthenticateRunner(ctx, id)
	return Caller{Organization: row.OrganizationID, Name: row.Name, Runner: uuid.NullUUID{UUID: id, Valid: true}}, err
}

func (g *Guard) person(ctx context.Context, token uuid.UUID) (Caller, error) {
	row, err := g.Store.AuthenticatePerson(ctx, token)
	return Caller{
		Organization: row.OrganizationID, organizationName: row.Organization, token: token,
		Person: uuid.NullUUID{UUID: row.PersonID, Valid: true}, Name: row.Name, role: roles[row.Role], local: row.Local,
	}, err
}

func operation(spec connect.Spec) *v1.Operation {
	method := spec.Schema.(protoreflect.MethodDescriptor)
	return proto.GetExtension(method.Options(), v1.E_Operation).(*v1.Operation)
}

// interceptor is the part of the Guard that needs the decoded request.
type interceptor struct{ *Guard }

func (i interceptor) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
		request := req.Any().(proto.Message)
		if err := protovalidate.Validate(request); err != nil {
			return nil, i.public(ctx, req.Spec().Procedure, err)
		}
		res, err := next(ctx, req)
		if err != nil {
			return nil, i.public(ctx, req.Spec().Procedure, err)
		}
		if req.Spec().IdempotencyLevel != connect.IdempotencyNoSideEffects {
			i.audit(ctx, From(ctx), operation(req.Spec()), true, res.Any().(proto.Message), request)
		}
		return res, nil
	}
}

func (i interceptor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return i.public(ctx, conn.Spec().Procedure, next(ctx, validatingConn{conn}))
	}
}

func (interceptor) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

type validatingConn struct{ connect.StreamingHandlerConn }

func (c validatingConn) Receive(message any) error {
	if err := c.StreamingHandlerConn.Receive(message); err != nil {
		return err
	}
	return protovalidate.Validate(message.(proto.Message))
}
