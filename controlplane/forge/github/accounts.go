package github

import (
	"context"
	"strings"

	"github.com/google/go-github/v66/github"

	"github.com/devboxes/devboxes/controlplane/forge"
)

const botSuffix = "[bot]"

func account(user *github.User) forge.Account {
	name, suffixed := strings.CutSuffix(user.GetLogin(), botSuffix)
	return forge.Account{Name: name, Bot: suffixed || user.GetType() == "Bot"}
}

func (a *api) Account(ctx context.Context) (forge.Account, error) {
	user, _, err := a.sdk().Users.Get(ctx, "")
	return account(user), err
}

func (a *api) Belongs(ctx context.Context, user, group string) (bool, error) {
	organization, team, isTeam := strings.Cut(group, "/")
	if !isTeam {
		member, _, err := a.sdk().Organizations.IsMember(ctx, organization, user)
		return member, err
	}
	membership, _, err := a.sdk().Teams.GetTeamMembershipBySlug(ctx, organization, team, user)
	return membership.GetState() == "active", err // not merely invited
}
