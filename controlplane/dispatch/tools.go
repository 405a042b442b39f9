package dispatch

import (
	"context"
	"slices"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// IssueCredential implements dispatch.credential.
func (s *Service) IssueCredential(ctx context.Context, req *runnerv1.IssueCredentialRequest) (*runnerv1.IssueCredentialResponse, error) {
	run, err := s.held(ctx, req.GetLease())
	if err != nil {
		return nil, err
	}
	task, err := s.Store.GetSessionByID(ctx, run.OrganizationID, run.SessionID)
	if err != nil {
		return nil, err
	}
	named, err := s.Sessions.ToolServers(ctx, s.Store.Queries, task)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(named, req.GetServer()) {
		return nil, refuse.Denied("this Run's Blueprint and Project give it no tool of %q", req.GetServer())
	}
	credential, err := s.Tools.Credential(ctx, run.OrganizationID, req.GetServer(), req.GetUrl(), req.GetRefused())
	return &runnerv1.IssueCredentialResponse{Header: credential.Header, Value: credential.Value}, err
}
