package insights

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/net/http/httpguts"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/insights/internal/otlp"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/internal/stamp"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/giturl"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// ownHeaders describe the request itself, so they are not the Organization's to set.
var ownHeaders = []string{"Connection", "Content-Encoding", "Content-Length", "Content-Type", "Host", "Transfer-Encoding", "Upgrade"}

// SetTracing implements tracing.set.
func (s *Service) SetTracing(ctx context.Context, req *v1.SetTracingRequest) (*v1.SetTracingResponse, error) {
	caller := access.From(ctx)
	address, err := giturl.ParseBase(req.GetUrl())
	if err != nil {
		return nil, refuse.Invalid("%v", err)
	}
	if err := caller.CheckLocal(egress.IsLoopbackHost(address.Hostname())); err != nil {
		return nil, err
	}
	address.Path = strings.TrimSuffix(address.Path, otlp.Path) + otlp.Path
	header, err := checkHeaders(req.GetHeaders())
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	row, err := s.Store.SetTraceEndpoint(ctx, db.SetTraceEndpointParams{
		OrganizationID: caller.Organization, URL: address.String(), Content: req.GetContent(), HeaderCount: int32(len(header)),
		SealedHeaders: s.Key.Seal(encoded, place(caller.Organization, address.String())),
	})
	return &v1.SetTracingResponse{Tracing: toProto(row)}, err
}

// checkHeaders names a header by its position, since a misplaced key may stand where its name should.
func checkHeaders(given []*v1.TracingHeader) (http.Header, error) {
	header := http.Header{}
	for i, h := range given {
		name, value := http.CanonicalHeaderKey(strings.TrimSpace(h.GetName())), strings.TrimSpace(h.GetValue())
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return nil, refuse.Invalid("header %d needs a name of letters, digits and dashes, such as Authorization", i+1)
		case value == "" || !httpguts.ValidHeaderFieldValue(value):
			return nil, refuse.Invalid("header %d needs a value, on one line and with no control characters", i+1)
		case slices.Contains(ownHeaders, name):
			return nil, refuse.Invalid("devboxes sets the %s header itself; leave it out", name)
		case header.Get(name) != "":
			return nil, refuse.Invalid("header %d has the name of an earlier one; give each once", i+1)
		}
		header.Set(name, value)
	}
	return header, nil
}

// GetTracing implements tracing.get.
func (s *Service) GetTracing(ctx context.Context, _ *v1.GetTracingRequest) (*v1.GetTracingResponse, error) {
	row, err := s.Store.GetTraceEndpoint(ctx, access.From(ctx).Organization)
	if db.Missing(err) {
		return &v1.GetTracingResponse{}, nil
	}
	return &v1.GetTracingResponse{Tracing: toProto(row)}, err
}

// DeleteTracing implements tracing.delete.
func (s *Service) DeleteTracing(ctx context.Context, _ *v1.DeleteTracingRequest) (*v1.DeleteTracingResponse, error) {
	return &v1.DeleteTracingResponse{}, s.Store.DeleteTraceEndpoint(ctx, access.From(ctx).Organization)
}

func (s *Service) client(row db.TraceEndpoint) (otlp.Client, error) {
	client := otlp.Client{HTTP: s.HTTP, URL: row.URL}
	encoded, err := s.Key.Open(row.SealedHeaders, place(row.OrganizationID, row.URL))
	if err != nil {
		return client, &otlp.Error{Message: "the stored headers cannot be decrypted; run `devboxes tracing set` again", Permanent: true}
	}
	err = json.Unmarshal(encoded, &client.Header)
	return client, err
}

func toProto(row db.TraceEndpoint) *v1.Tracing {
	return &v1.Tracing{
		Url: row.URL, Content: row.Content, HeaderCount: row.HeaderCount,
		LastSendTime: stamp.Of(row.SentAt), LastFailure: row.Failure, LastFailureTime: stamp.Of(row.FailedAt),
	}
}

// place includes the URL, so that headers open only for the endpoint that they were given for.
func place(organization uuid.UUID, url string) string {
	return fmt.Sprintf("tracing %s %s", organization, url)
}
