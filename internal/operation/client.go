package operation

import (
	"context"
	"maps"
	"net/http"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

const pageToken, nextPageToken protoreflect.Name = "page_token", "next_page_token"

// Client runs any operation, from its descriptor alone.
type Client struct {
	HTTP    connect.HTTPClient
	URL     string
	Options connect.ClientOption
	// Header is sent with each call.
	Header http.Header
}

// NewRequest returns an empty request, of its generated type.
func (o Operation) NewRequest() proto.Message { return newMessage(o.Method.Input()) }

func newMessage(descriptor protoreflect.MessageDescriptor) proto.Message {
	generated, _ := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName()) // registered with its descriptor
	return generated.New().Interface()
}

// boxed lets Connect, which wants one type, carry any message.
type boxed struct{ proto.Message }

// Call passes receive the response, or each message of a stream, until it returns an error.
func (c Client) Call(ctx context.Context, op Operation, request proto.Message, receive func(proto.Message) error) error {
	client := connect.NewClient[boxed, boxed](c.HTTP, c.URL+op.Path(), c.Options, connect.WithSchema(op.Method),
		connect.WithResponseInitializer(func(_ connect.Spec, response any) error {
			response.(*boxed).Message = newMessage(op.Method.Output())
			return nil
		}))
	req := connect.NewRequest(&boxed{request})
	maps.Copy(req.Header(), c.Header)
	if !op.Method.IsStreamingServer() {
		res, err := client.CallUnary(ctx, req)
		if err != nil {
			return err
		}
		return receive(res.Msg.Message)
	}

	ctx, cancel := context.WithCancel(ctx)
	stream, err := client.CallServerStream(ctx, req)
	if err != nil {
		cancel()
		return err
	}
	defer stream.Close()
	defer cancel() // first, or Close would wait for the rest
	for stream.Receive() {
		if err := receive(stream.Msg().Message); err != nil {
			return err
		}
	}
	return stream.Err()
}

// CallPages is Call for each page of a Paged operation, from the request's page to the last.
func (c Client) CallPages(ctx context.Context, op Operation, request proto.Message, receive func(proto.Message) error) error {
	token, next := op.Method.Input().Fields().ByName(pageToken), op.Method.Output().Fields().ByName(nextPageToken)
	for {
		err := c.Call(ctx, op, request, func(page proto.Message) error {
			request.ProtoReflect().Set(token, page.ProtoReflect().Get(next))
			return receive(page)
		})
		if err != nil || !request.ProtoReflect().Has(token) {
			return err
		}
	}
}
