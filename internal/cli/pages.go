package cli

import (
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxPage is the largest page that every list accepts.
const maxPage = 500

type page interface {
	proto.Message
	GetNextPageToken() string
}

// everyPage returns a whole list as one response.
func everyPage[Request proto.Message, Response page](ctx context.Context, list func(context.Context, Request) (Response, error), request Request) (Response, error) {
	whole, err := list(ctx, request)
	for err == nil && whole.GetNextPageToken() != "" {
		asked, got := request.ProtoReflect(), whole.ProtoReflect()
		asked.Set(asked.Descriptor().Fields().ByName("page_token"), protoreflect.ValueOfString(whole.GetNextPageToken()))
		got.Clear(got.Descriptor().Fields().ByName("next_page_token"))
		var next Response
		if next, err = list(ctx, request); err == nil {
			proto.Merge(whole, next)
		}
	}
	return whole, err
}
