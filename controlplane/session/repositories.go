package session

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/project"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// chooseBases returns, by repository, the base branches that take the place of the Project's.
func chooseBases(p project.Project, bases []*v1.Base) (map[string]string, error) {
	if p.GetTaskbox() && len(bases) > 0 {
		return nil, refuse.Invalid("%s is a taskbox, which has no branches; leave out the base branch", p.GetName())
	}
	var names []string
	for _, r := range p.GetRepositories() {
		names = append(names, r.GetName())
	}
	chosen := map[string]string{}
	for _, base := range bases {
		name := strings.TrimSpace(base.GetRepository())
		if i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) }); i >= 0 {
			name = names[i]
		} else if name != "" {
			return nil, refuse.NotFound("the Project %q has no repository named %q; it has %s", p.GetName(), name, strings.Join(names, ", "))
		}
		branch, err := project.TidyBranch(base.GetBranch())
		switch {
		case err != nil:
			return nil, err
		case branch == "":
			return nil, refuse.Invalid("the base branch is blank; name one, or leave it out for the Project's")
		case chosen[name] != "" && chosen[name] != branch:
			return nil, refuse.Invalid("%s and %s are both given as the base branch; give one, or one for each repository as REPOSITORY=BRANCH", chosen[name], branch)
		}
		chosen[name] = branch
	}
	for _, name := range names {
		chosen[name] = cmp.Or(chosen[name], chosen[""])
	}
	return chosen, nil
}

func adoptRepositories(ctx context.Context, tx db.Tx, session db.Session, p project.Project, bases map[string]string) error {
	for _, r := range p.GetRepositories() {
		err := tx.AddSessionRepository(ctx, db.AddSessionRepositoryParams{
			OrganizationID: session.OrganizationID, SessionID: session.ID, Name: r.GetName(), URL: r.GetUrl(),
			BaseBranch: cmp.Or(bases[r.GetName()], r.GetBaseBranch()), OwnBase: bases[r.GetName()] != "",
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readoptRepositories lets a Session that never got to work have a corrected URL or branch. A base
// branch that came with its task stays.
func readoptRepositories(ctx context.Context, tx db.Tx, session db.Session) error {
	forgotten, err := tx.ForgetUnusedRepositories(ctx, session.OrganizationID, session.ID)
	if err != nil || len(forgotten) == 0 {
		return err
	}
	p, err := project.ByID(ctx, tx.Queries, session.OrganizationID, session.ProjectID)
	if err != nil {
		return err
	}
	bases := map[string]string{}
	for _, r := range forgotten {
		if r.OwnBase {
			bases[r.Name] = r.BaseBranch
		}
	}
	// A corrected URL may have changed a repository's name, and then there is no telling which it is.
	for name := range bases {
		if !slices.ContainsFunc(p.GetRepositories(), func(r *v1.Repository) bool { return r.GetName() == name }) {
			return refuse.NotReady("%s has its own base branch in %s, which the Project no longer has; start a new task with `devboxes create`", session.Key, name)
		}
	}
	return adoptRepositories(ctx, tx, session, p, bases)
}
