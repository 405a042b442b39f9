// Package workspaces serves a Project's Workspaces as one file, and proposes and checks them.
package workspaces

import (
	"context"
	"errors"
	"fmt"

	"connectrpc.com/connect"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/project"
	"github.com/devboxes/devboxes/controlplane/publish"
	"github.com/devboxes/devboxes/controlplane/session"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/workspace"
	"github.com/devboxes/devboxes/internal/yamlfile"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Service serves WorkspaceService.
type Service struct {
	Store    *db.Store
	Projects *project.Service
	Sessions *session.Service
	Forges   *publish.Forges
}

func (s *Service) choose(ctx context.Context, name string) (project.Project, error) {
	return project.Choose(ctx, s.Store.Queries, access.From(ctx).Organization, name, "name one")
}

// GetWorkspace implements workspace.get.
func (s *Service) GetWorkspace(ctx context.Context, req *v1.GetWorkspaceRequest) (*v1.GetWorkspaceResponse, error) {
	p, err := s.choose(ctx, req.GetProject())
	if err != nil {
		return nil, err
	}
	return &v1.GetWorkspaceResponse{Source: workspace.Format(p.Project)}, nil
}

// SetWorkspace implements workspace.set.
func (s *Service) SetWorkspace(ctx context.Context, req *v1.SetWorkspaceRequest) (*v1.SetWorkspaceResponse, error) {
	changed, err := s.Projects.Change(ctx, req.GetProject(), func(p *v1.Project) error {
		parsed, err := workspace.Parse([]byte(req.GetSource()), p)
		p.Workspace, p.Repositories = parsed.GetWorkspace(), parsed.GetRepositories()
		return err
	})
	if problems, ok := errors.AsType[yamlfile.Problems](err); ok {
		return nil, refusal(problems)
	}
	return &v1.SetWorkspaceResponse{Project: changed}, err
}

func refusal(problems yamlfile.Problems) error {
	listed := &v1.WorkspaceProblems{}
	for _, p := range problems {
		listed.Problems = append(listed.Problems, &v1.WorkspaceProblem{Line: int32(p.Line), Message: p.Message})
	}
	detail, err := connect.NewErrorDetail(listed)
	if err != nil {
		return err
	}
	refused := connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("the Workspace file has problems:\n%w", problems))
	refused.AddDetail(detail)
	return refused
}

// CheckWorkspace implements workspace.check.
func (s *Service) CheckWorkspace(ctx context.Context, req *v1.CheckWorkspaceRequest) (*v1.CheckWorkspaceResponse, error) {
	p, err := s.choose(ctx, req.GetProject())
	if err != nil {
		return nil, err
	}
	created, err := s.Sessions.CreateSession(ctx, &v1.CreateSessionRequest{
		Project: p.GetName(), Blueprint: blueprint.WorkspaceCheck, Task: "Check the Workspace",
	})
	return &v1.CheckWorkspaceResponse{Session: created.GetSession()}, err
}
