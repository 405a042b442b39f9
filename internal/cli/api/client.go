// Package api connects to a control plane's operations and puts their errors into words.
package api

import (
	"net/http"
	"time"

	"connectrpc.com/connect"

	rpc "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

const (
	// maxResponseBytes is above the largest answer, which is a Session's diff.
	maxResponseBytes = 256 << 20
	// Silence is how long a control plane may say nothing before it counts as lost: three of a
	// log's heartbeats, and more than the longest wait that session.get accepts.
	Silence = 90 * time.Second
)

// Client runs operations on one control plane as one caller.
type Client struct {
	URL string

	Organizations rpc.OrganizationServiceClient
	Projects      rpc.ProjectServiceClient
	Workspaces    rpc.WorkspaceServiceClient
	Providers     rpc.ProviderServiceClient
	Forges        rpc.ForgeServiceClient
	Secrets       rpc.SecretServiceClient
	Blueprints    rpc.BlueprintServiceClient
	Sessions      rpc.SessionServiceClient
	Reviews       rpc.ReviewServiceClient
	Insights      rpc.InsightsServiceClient
	Runners       rpc.RunnerServiceClient

	transport *http.Transport
}

// New returns a Client, which connects on first use.
func New(url, token string) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = Silence
	via := bearer{transport, token}
	limit := connect.WithReadMaxBytes(maxResponseBytes)
	return &Client{
		URL:           url,
		Organizations: rpc.NewOrganizationServiceClient(via, url, limit),
		Projects:      rpc.NewProjectServiceClient(via, url, limit),
		Workspaces:    rpc.NewWorkspaceServiceClient(via, url, limit),
		Providers:     rpc.NewProviderServiceClient(via, url, limit),
		Forges:        rpc.NewForgeServiceClient(via, url, limit),
		Secrets:       rpc.NewSecretServiceClient(via, url, limit),
		Blueprints:    rpc.NewBlueprintServiceClient(via, url, limit),
		Sessions:      rpc.NewSessionServiceClient(via, url, limit),
		Runners:       rpc.NewRunnerServiceClient(via, url, limit),
		Reviews:       rpc.NewReviewServiceClient(via, url, limit),
		Insights:      rpc.NewInsightsServiceClient(via, url, limit),
		transport:     transport,
	}
}

// Close drops idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// bearer adds the token. It follows no redirect, so the token goes to one URL alone.
type bearer struct {
	transport http.RoundTripper
	token     string
}

func (b bearer) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+b.token)
	return b.transport.RoundTrip(request)
}
