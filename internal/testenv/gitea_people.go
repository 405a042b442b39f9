package testenv

import (
	"crypto/rand"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"
)

// GiteaUser acts on a Gitea as a person would, and fails the test on an error. Each repository
// that its methods name is one of the server's User.
type GiteaUser struct {
	Name, Token string
	API         *gitea.Client

	t      testing.TB
	server *GiteaServer
}

// Admin returns the server's User.
func (g *GiteaServer) Admin(t testing.TB) *GiteaUser {
	return &GiteaUser{g.User, g.Token, g.API(), t, g}
}

// NewUser makes a user with write access to the repositories. Its Name is the role with a suffix,
// since tests share the server.
func (g *GiteaServer) NewUser(t testing.TB, role string, repositories ...string) *GiteaUser {
	t.Helper()
	name, password := uniqueName(role), rand.Text()
	_, _, err := g.API().AdminCreateUser(gitea.CreateUserOption{Username: name, Email: name + "@example.com", Password: password, MustChangePassword: new(false)})
	require.NoError(t, err)
	token, _, err := g.client(gitea.SetBasicAuth(name, password)).CreateAccessToken(gitea.CreateAccessTokenOption{
		Name: "testenv", Scopes: []gitea.AccessTokenScope{gitea.AccessTokenScopeAll},
	})
	require.NoError(t, err)
	for _, repository := range repositories {
		_, err = g.API().AddCollaborator(g.User, repository, name, gitea.AddCollaboratorOption{Permission: new(gitea.AccessModeWrite)})
		require.NoError(t, err)
	}
	return &GiteaUser{name, token.Token, g.client(gitea.SetToken(token.Token)), t, g}
}

func uniqueName(role string) string { return role + "-" + strings.ToLower(rand.Text()[:6]) }

// NewOrganization makes a private organization that the user owns, and returns its name: the
// role with a suffix.
func (u *GiteaUser) NewOrganization(role string) string {
	u.t.Helper()
	organization, _, err := u.API.CreateOrg(gitea.CreateOrgOption{Name: uniqueName(role), Visibility: gitea.VisibleTypePrivate})
	require.NoError(u.t, err)
	return organization.Name
}

// NewTeam makes a team, which also puts its members in the organization.
func (u *GiteaUser) NewTeam(organization, name string, members ...string) {
	u.t.Helper()
	team, _, err := u.API.CreateTeam(organization, gitea.CreateTeamOption{Name: name, Permission: gitea.AccessModeRead, Units: []gitea.RepoUnitType{gitea.RepoUnitCode}})
	require.NoError(u.t, err)
	for _, member := range members {
		_, err := u.API.AddTeamMember(team.ID, member)
		require.NoError(u.t, err)
	}
}

// CreateWebhook has a repository's pushes, statuses and all about its pull requests sent to url.
func (u *GiteaUser) CreateWebhook(repository, url, secret string) {
	u.t.Helper()
	_, _, err := u.API.CreateRepoHook(u.server.User, repository, gitea.CreateHookOption{
		Type: gitea.HookTypeGitea, Active: true, Events: []string{"push", "status", "pull_request", "issue_comment"},
		Config: map[string]string{"url": url, "content_type": "json", "secret": secret},
	})
	require.NoError(u.t, err)
}
