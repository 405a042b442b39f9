package access

import (
	"context"

	"buf.build/go/protovalidate"
	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/devboxes/devboxes/internal/operation"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// interceptor is the part of the Guard that needs the decoded request.
type interceptor struct{ *Guard }

// waiter is a request that may be held until something happens.
type waiter interface{ GetWait() *durationpb.Duration }

func (i interceptor) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	audited := func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
		op, request := operationOf(req.Spec()), req.Any().(proto.Message)
		res, err := next(ctx, req)
		if connect.CodeOf(err) == connect.CodePermissionDenied {
			i.audit(ctx, From(ctx), op, false, request)
		} else if err == nil && noteworthy(op) {
			i.audit(ctx, From(ctx), op, true, res.Any().(proto.Message), request)
		}
		return res, i.public(ctx, req.Spec().Procedure, err)
	}
	return func(ctx context.Context, req connect.AnyRequest) (res connect.AnyResponse, err error) {
		err = protovalidate.Validate(req.Any().(proto.Message))
		switch request, waits := req.Any().(waiter); {
		case err != nil:
		case waits && request.GetWait().AsDuration() > 0:
			err = i.watch(ctx, operationOf(req.Spec()), req.Header(), func(ctx context.Context) (err error) {
				res, err = i.once(ctx, req, audited)
				return err
			})
		default:
			res, err = i.once(ctx, req, audited)
		}
		if err != nil {
			return nil, i.public(ctx, req.Spec().Procedure, err)
		}
		return res, nil
	}
}

// noteworthy includes what only owners may read, such as an export.
func noteworthy(op operation.Operation) bool {
	return !op.ReadOnly() || op.GetRole() == v1.Role_ROLE_OWNER
}

func (i interceptor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		op := operationOf(conn.Spec())
		if noteworthy(op) {
			i.audit(ctx, From(ctx), op, true)
		}
		return i.public(ctx, conn.Spec().Procedure, i.watch(ctx, op, conn.RequestHeader(), func(ctx context.Context) error {
			return next(ctx, guardedConn{conn, ctx.Err})
		}))
	}
}

func (interceptor) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

type guardedConn struct {
	connect.StreamingHandlerConn
	ended func() error
}

func (c guardedConn) Receive(message any) error {
	if err := c.StreamingHandlerConn.Receive(message); err != nil {
		return err
	}
	return protovalidate.Validate(message.(proto.Message))
}

// Send lets nothing more through once access has ended, whatever the handler had already read.
func (c guardedConn) Send(message any) error {
	if err := c.ended(); err != nil {
		return err
	}
	return c.StreamingHandlerConn.Send(message)
}
