package lease_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/devboxes/devboxes/internal/giturl"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	"github.com/devboxes/devboxes/proto/devboxes/runner/v1/runnerv1connect"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/lease"
)

// issuer is a control plane whose tokens last an hour, on a clock that a test can outrun.
type issuer struct {
	runnerv1connect.DispatchServiceClient
	issued int
	heard  []string
}

func (*issuer) Renew(context.Context, *runnerv1.RenewRequest) (*runnerv1.RenewResponse, error) {
	return &runnerv1.RenewResponse{}, nil
}

func (i *issuer) IssueToken(_ context.Context, req *runnerv1.IssueTokenRequest) (*runnerv1.IssueTokenResponse, error) {
	time.Sleep(time.Second)
	i.issued++
	return &runnerv1.IssueTokenResponse{Token: fmt.Sprintf("write-%t-%d", req.GetWrite(), i.issued), Lifetime: durationpb.New(time.Hour)}, nil
}

func (i *issuer) AppendEvents(_ context.Context, req *runnerv1.AppendEventsRequest) (*runnerv1.AppendEventsResponse, error) {
	i.heard = append(i.heard, req.GetEvents()[0].GetNotice().GetText())
	return &runnerv1.AppendEventsResponse{}, nil
}

func (i *issuer) Finish(_ context.Context, req *runnerv1.FinishRequest) (*runnerv1.FinishResponse, error) {
	i.heard = append(i.heard, req.GetReason())
	return &runnerv1.FinishResponse{}, nil
}

func TestTokensAreRenewedHalfWayAndMasked(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		control := &issuer{}
		l := lease.Hold(t.Context(), control, &runnerv1.Assignment{LeaseDuration: durationpb.New(time.Minute)}, time.Now())
		defer l.Release()
		repository, err := giturl.Parse("github.com/acme/api")
		require.NoError(t, err)
		gets := func(want string, get func(context.Context, giturl.URL) (string, error)) {
			got, err := get(t.Context(), repository)
			assert.NoError(t, err)
			assert.Equal(t, want, got)
		}

		var together sync.WaitGroup
		for range 10 {
			together.Go(func() { gets("write-true-1", l.WriteToken) })
		}
		together.Wait()
		gets("write-false-2", l.ReadToken)
		time.Sleep(29 * time.Minute)
		gets("write-true-1", l.WriteToken)
		time.Sleep(2 * time.Minute)
		gets("write-true-3", l.WriteToken)

		l.Log(&v1.Event{Kind: &v1.Event_Notice{Notice: &v1.Notice{Text: "write-true-1 write-false-2"}}})
		require.NoError(t, l.Finish(&runnerv1.FinishRequest{Reason: "refused write-true-3"}))
		assert.Equal(t, []string{"*** ***", "refused ***"}, control.heard)
	})
}
