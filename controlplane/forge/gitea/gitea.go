// Package gitea is the Forge for Gitea and Forgejo.
package gitea

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/internal/driver"
	"github.com/devboxes/devboxes/internal/giturl"
)

const (
	// draftPrefix is all that makes a draft, on a server with the default settings.
	draftPrefix = "WIP: "
	// recentPulls is how many of the newest pull requests Find reads. Each costs the server a git call.
	recentPulls = 20
)

// New returns the Forge at baseURL. It makes no request.
func New(baseURL, token string, client *http.Client) (forge.Forge, error) {
	base, err := giturl.ParseBase(baseURL)
	if err != nil {
		return nil, &forge.Error{Message: err.Error(), Permanent: true}
	}
	service := driver.Service{
		Name: "gitea", URL: strings.TrimSuffix(base.String(), "/api/v1"), Token: token,
		Needs: "the scope write:repository",
	}
	if client, err = service.Client(client, service.URL); err != nil {
		return nil, err
	}
	return driver.New(service, &api{client, service.URL}), nil
}

type api struct {
	client *http.Client
	url    string
}

// sdk is new for each call, since it holds the context.
func (a *api) sdk(ctx context.Context) *gitea.Client {
	// Only asking for the server's version can fail, and Forgejo's says nothing of Gitea's.
	sdk, _ := gitea.NewClient(a.url, gitea.SetGiteaVersion(""), gitea.SetHTTPClient(a.client), gitea.SetContext(ctx))
	return sdk
}

// Find has no filter by head to use. A lookup by base and head gives one pull request of any age,
// and the newest ones add a twin, or one that somebody moved to another base.
func (a *api) Find(ctx context.Context, repo driver.Repository, head, base string) ([]driver.Pull, error) {
	prs, _, err := a.sdk(ctx).ListRepoPullRequests(repo.Owner, repo.Name, gitea.ListPullRequestsOptions{
		ListOptions: gitea.ListOptions{Page: 1, PageSize: recentPulls}, State: gitea.StateAll,
	})
	if err != nil {
		return nil, err
	}
	pr, _, err := a.sdk(ctx).GetPullRequestByBaseHead(repo.Owner, repo.Name, base, head)
	if err == nil {
		prs = append(prs, pr)
	} else if e, ok := errors.AsType[*driver.StatusError](err); !ok || e.Status != http.StatusNotFound {
		return nil, err
	}
	pulls := make([]driver.Pull, len(prs))
	for i, pr := range prs {
		pulls[i] = convert(pr)
	}
	return pulls, nil
}

func (a *api) Get(ctx context.Context, repo driver.Repository, number int64) (driver.Pull, error) {
	pr, _, err := a.sdk(ctx).GetPullRequest(repo.Owner, repo.Name, number)
	return convert(pr), err
}

func (a *api) Create(ctx context.Context, repo driver.Repository, p forge.Proposal) (driver.Pull, error) {
	if p.Draft {
		p.Title = draftPrefix + p.Title
	}
	pr, _, err := a.sdk(ctx).CreatePullRequest(repo.Owner, repo.Name, gitea.CreatePullRequestOption{
		Head: p.Head, Base: p.Base, Title: p.Title, Body: p.Body,
	})
	return convert(pr), err
}

func (a *api) SetBody(ctx context.Context, repo driver.Repository, number int64, body string) error {
	_, _, err := a.sdk(ctx).EditPullRequest(repo.Owner, repo.Name, number, gitea.EditPullRequestOption{Body: &body})
	return err
}

// Withdraw makes api a driver.Racy: Gitea checks for a duplicate well before it inserts.
func (a *api) Withdraw(ctx context.Context, repo driver.Repository, number int64) error {
	_, _, err := a.sdk(ctx).EditPullRequest(repo.Owner, repo.Name, number, gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	return err
}

// Standing has the user's rights, which git learns from Gitea only by a real push.
func (a *api) Standing(ctx context.Context, repo driver.Repository) (driver.Standing, error) {
	r, _, err := a.sdk(ctx).GetRepo(repo.Owner, repo.Name)
	if err != nil {
		return driver.Standing{}, err
	}
	return driver.Standing{
		Name: r.Name, DefaultBranch: r.DefaultBranch,
		Archived: r.Archived, NoPullRequests: !r.HasPullRequests, ReadOnly: r.Permissions != nil && !r.Permissions.Push,
	}, nil
}

func convert(pr *gitea.PullRequest) driver.Pull {
	if pr == nil {
		return driver.Pull{}
	}
	pull := driver.Pull{
		PullRequest: forge.PullRequest{Number: pr.Index, URL: pr.HTMLURL, State: forge.Open, Draft: pr.Draft},
		Body:        pr.Body,
	}
	if pr.Head != nil && pr.Base != nil && pr.Head.RepoID == pr.Base.RepoID {
		pull.Head = pr.Head.Name // Ref changes once the branch is deleted
	}
	switch {
	case pr.HasMerged:
		pull.State = forge.Merged
	case pr.State == gitea.StateClosed:
		pull.State = forge.Closed
	}
	return pull
}
