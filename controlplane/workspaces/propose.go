package workspaces

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/internal/detect"
	"github.com/devboxes/devboxes/internal/workspace"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const (
	// maxReading is for all of a Project's repositories, and under the idle timeout of common load balancers.
	maxReading = 25 * time.Second
	readAtOnce = 4
)

// ProposeWorkspace implements workspace.propose.
func (s *Service) ProposeWorkspace(ctx context.Context, req *v1.ProposeWorkspaceRequest) (*v1.ProposeWorkspaceResponse, error) {
	p, err := s.choose(ctx, req.GetProject())
	if err != nil {
		return nil, err
	}
	repositories := p.GetRepositories()
	proposals, err := s.readAll(ctx, repositories)
	if err != nil {
		return nil, err
	}
	var found []*v1.Workspace
	var notes []string
	for i, proposal := range proposals {
		found = append(found, proposal.Workspace)
		for _, note := range proposal.Notes {
			if len(repositories) > 1 {
				note = repositories[i].GetName() + ": " + note
			}
			notes = append(notes, note)
		}
	}
	adopted, leftOut := workspace.Adopt(p.Project, found)
	source := workspace.Format(adopted)
	return &v1.ProposeWorkspaceResponse{
		Project: adopted, Source: source, Notes: append(notes, leftOut...), Changed: source != workspace.Format(p.Project),
	}, nil
}

// readAll returns a proposal for each repository. That of one which cannot be read is a note.
func (s *Service) readAll(ctx context.Context, repositories []*v1.Repository) ([]detect.Proposal, error) {
	ctx, cancel := context.WithTimeout(ctx, maxReading)
	defer cancel()
	proposals := make([]detect.Proposal, len(repositories))
	var readers errgroup.Group
	readers.SetLimit(readAtOnce)
	for i, repository := range repositories {
		readers.Go(func() (err error) {
			proposals[i], err = s.read(ctx, repository)
			reason, refused := refuse.Reason(err)
			if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				reason, refused = fmt.Sprintf("it could not be read within %v", maxReading), true
			}
			if !refused {
				return err
			}
			proposals[i] = detect.Proposal{Notes: []string{"Nothing is proposed: " + reason}}
			return nil
		})
	}
	return proposals, readers.Wait()
}

func (s *Service) read(ctx context.Context, repository *v1.Repository) (detect.Proposal, error) {
	caller := access.From(ctx)
	files, err := s.Forges.Files(ctx, s.Store.Queries, caller.Organization, repository, caller.CheckLocal(true) == nil)
	if err != nil {
		return detect.Proposal{}, err
	}
	return detect.Propose(ctx, files)
}
