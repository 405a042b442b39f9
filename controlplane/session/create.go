package session

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/blueprints"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/project"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/blueprint"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// CreateSession implements session.create.
func (s *Service) CreateSession(ctx context.Context, req *v1.CreateSessionRequest) (*v1.CreateSessionResponse, error) {
	organization := access.From(ctx).Organization
	task, err := cleanMessage(req.GetTask())
	if err != nil {
		return nil, err
	}

	var session db.Session
	err = s.Store.InTx(ctx, func(tx db.Tx) error {
		p, err := project.Choose(ctx, tx.Queries, organization, req.GetProject(), "choose one with --project")
		if err != nil {
			return err
		}
		number, err := tx.NextSessionNumber(ctx, organization, p.ID)
		if db.Missing(err) {
			return refuse.NotFound("the Project %q has just been deleted", p.GetName())
		} else if err != nil {
			return err
		}
		pinned, err := blueprints.Pin(ctx, tx, organization, cmp.Or(req.GetBlueprint(), p.GetBlueprint(), blueprint.Default))
		if err != nil {
			return err
		}
		// The title leaves as a branch's name, where nothing can mask it later.
		masker, err := s.Secrets.Masker(ctx, tx.Queries, organization, p.ID)
		if err != nil {
			return err
		}
		title := cmp.Or(oneLine(masker.String(req.GetTitle())), titleOf(masker.String(task)))
		session, err = tx.CreateSession(ctx, db.CreateSessionParams{
			OrganizationID: organization, ProjectID: p.ID, Key: fmt.Sprintf("%s-%d", strings.ToUpper(p.GetName()), number),
			Title: title, Branch: branchFor(title), Blueprint: pinned.Name, BlueprintVersion: pinned.Version,
		})
		if err != nil {
			return err
		}
		if err := adoptRepositories(ctx, tx, session, p); err != nil {
			return err
		}
		return s.queue(ctx, tx, session, 1, task)
	})
	if err != nil {
		return nil, err
	}
	view, err := s.view(ctx, session)
	return &v1.CreateSessionResponse{Session: view}, err
}

func adoptRepositories(ctx context.Context, tx db.Tx, session db.Session, p project.Project) error {
	for _, r := range p.GetRepositories() {
		err := tx.AddSessionRepository(ctx, db.AddSessionRepositoryParams{
			OrganizationID: session.OrganizationID, SessionID: session.ID, Name: r.GetName(), URL: r.GetUrl(), BaseBranch: r.GetBaseBranch(),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readoptRepositories lets a Session that never got to work have a corrected URL or branch.
func readoptRepositories(ctx context.Context, tx db.Tx, session db.Session) error {
	forgotten, err := tx.ForgetUnusedRepositories(ctx, session.OrganizationID, session.ID)
	if err != nil || forgotten == 0 {
		return err
	}
	p, err := project.ByID(ctx, tx.Queries, session.OrganizationID, session.ProjectID)
	if err != nil {
		return err
	}
	return adoptRepositories(ctx, tx, session, p)
}
