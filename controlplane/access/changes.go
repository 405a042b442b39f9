package access

import (
	"context"
	"time"

	"connectrpc.com/connect"

	"github.com/devboxes/devboxes/controlplane/internal/wake"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// settle joins the changes of a busy Organization, since each message has its reader list things again.
const settle = 500 * time.Millisecond

// WatchOrganization implements organization.watch.
func (o *Organizations) WatchOrganization(ctx context.Context, _ *v1.WatchOrganizationRequest, stream *connect.ServerStream[v1.WatchOrganizationResponse]) error {
	changes := o.Hub.Subscribe(wake.Organization(From(ctx).Organization))
	defer changes.Close()
	for {
		if err := stream.Send(&v1.WatchOrganizationResponse{}); err != nil {
			return err
		}
		select {
		case <-time.After(settle):
		case <-ctx.Done():
		}
		if err := changes.Wait(ctx); err != nil {
			return err
		}
	}
}
