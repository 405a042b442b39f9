package forge_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	sdk "github.com/google/go-github/v66/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/forgetest"
	"github.com/devboxes/devboxes/controlplane/forge/github"
)

// mint asks for an installation token with a JWT that lasts for life.
func mint(t *testing.T, g *forgetest.GitHub, life time.Duration, options *sdk.InstallationTokenOptions) (string, error) {
	app := g.App()
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(app.PrivateKey))
	require.NoError(t, err)
	signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{"iss": app.ID, "iat": time.Now().Unix() - 60, "exp": time.Now().Add(life).Unix()}).SignedString(key)
	require.NoError(t, err)
	client, err := sdk.NewClient(nil).WithAuthToken(signed).WithEnterpriseURLs(g.URL, g.URL)
	require.NoError(t, err)
	token, _, err := client.Apps.CreateInstallationToken(t.Context(), app.InstallationID, options)
	return token.GetToken(), err
}

func TestGitHubAsAnApp(t *testing.T) {
	t.Parallel()
	g := forgetest.StartGitHub(t)
	s, bot := githubSite(t, g), forge.Account{Name: g.App().Slug, Bot: true}
	s.create("other", nil)
	s.new = func(url, token string, client *http.Client) (forge.Forge, error) {
		return github.NewApp(url, token, bot, client)
	}
	var err error
	s.token, err = mint(t, g, time.Minute, &sdk.InstallationTokenOptions{
		Repositories: []string{s.name}, Permissions: &sdk.InstallationPermissions{Contents: new("write"), PullRequests: new("write")},
	})
	require.NoError(t, err)

	commit := s.propose(s.proposal()).Commit
	s.person(bot.Name).comment("<!-- devboxes:post key -->\n\nFrom a user with the App's name.")
	require.NoError(t, s.forge().Post(t.Context(), s.repository(), 1, forge.Post{Key: "key", Body: "From the App."}))
	comments := s.discussion()
	require.Len(t, comments, 2)
	assert.Equal(t, []any{false, true, bot}, []any{comments[0].Own, comments[1].Own, comments[1].Author})
	require.NoError(t, s.forge().MarkReady(t.Context(), s.repository(), 1))
	require.NoError(t, s.forge().RequestReview(t.Context(), s.repository(), 1, s.user))
	assert.Equal(t, []string{s.user}, s.only().Reviewers)

	assertPermanent(t, errorOf(s.forge().Checks(t.Context(), s.repository(), commit)), "not accessible by integration", "install the App "+bot.Name)
	assertPermanent(t, s.forge().Check(t.Context(), s.user+"/other"), "cannot find")
	remote := strings.Replace(g.URL, "://", "://x-access-token:"+s.token+"@", 1) + "/" + s.repository()
	assert.Contains(t, runGit(t, t.TempDir(), "", "ls-remote", remote), commit)

	g.ExpireTokens()
	assert.False(t, failure(t, s.forge().Check(t.Context(), s.repository())).Permanent, "the next token will do")
}

func TestGitHubStandInRefusesATokenAsGitHubDoes(t *testing.T) {
	t.Parallel()
	g := forgetest.StartGitHub(t)
	assert.ErrorContains(t, errorOf(mint(t, g, 11*time.Minute, nil)), "too far in the future")
	assert.ErrorContains(t, errorOf(mint(t, g, -time.Second, nil)), "401")
	assert.ErrorContains(t, errorOf(mint(t, g, time.Minute, &sdk.InstallationTokenOptions{Repositories: []string{"absent"}})), "422")
	assert.ErrorContains(t, errorOf(mint(t, g, time.Minute, &sdk.InstallationTokenOptions{Permissions: &sdk.InstallationPermissions{Checks: new("write")}})), "not granted")
	assert.Empty(t, g.InstallationTokens())
}
