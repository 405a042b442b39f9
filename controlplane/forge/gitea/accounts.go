package gitea

import (
	"context"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/devboxes/devboxes/controlplane/forge"
)

// account counts as bots only Gitea's built-in users, such as gitea-actions: its API marks no others.
func account(user *gitea.User) forge.Account {
	if user == nil {
		return forge.Account{}
	}
	return forge.Account{Name: user.UserName, Bot: user.ID < 0}
}

func (a *api) Account(ctx context.Context) (forge.Account, error) {
	user, _, err := a.sdk(ctx).GetMyUserInfo()
	return account(user), err
}

func (a *api) Belongs(ctx context.Context, user, group string) (bool, error) {
	organization, name, isTeam := strings.Cut(group, "/")
	if !isTeam {
		member, _, err := a.sdk(ctx).CheckOrgMembership(organization, user)
		return member, err
	}
	teams, err := list(func(page gitea.ListOptions) ([]*gitea.Team, *gitea.Response, error) {
		return a.sdk(ctx).ListOrgTeams(organization, gitea.ListTeamsOptions{ListOptions: page})
	})
	for _, team := range teams {
		if team != nil && strings.EqualFold(team.Name, name) {
			_, _, err := a.sdk(ctx).GetTeamMember(team.ID, user)
			return err == nil, err
		}
	}
	return false, err
}
