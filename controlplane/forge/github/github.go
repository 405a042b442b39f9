// Package github is the Forge for github.com, GitHub Enterprise Cloud and GitHub Enterprise Server.
package github

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-github/v66/github"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/internal/driver"
	"github.com/devboxes/devboxes/internal/giturl"
)

// One branch's pull requests fill a page only if something else is opening them in a loop.
const pageSize, maxPages = 30, 10

// New returns the Forge at baseURL, or at github.com if that is empty. It makes no request.
func New(baseURL, token string, client *http.Client) (forge.Forge, error) {
	site, apiURL, err := locate(baseURL)
	if err != nil {
		return nil, &forge.Error{Message: err.Error(), Permanent: true}
	}
	service := driver.Service{
		Name: "github", URL: site, Token: token,
		Needs: "write access to the repository's contents and pull requests (for a classic token, the repo scope)",
	}
	if client, err = service.Client(client, apiURL.String()); err != nil {
		return nil, err
	}
	return driver.New(service, &api{client, apiURL}), nil
}

// locate takes the address of a GitHub or of its API, and returns both; site is empty for github.com.
func locate(baseURL string) (site string, apiURL *url.URL, err error) {
	if baseURL == "" {
		baseURL = "github.com"
	}
	u, err := giturl.ParseBase(baseURL)
	if err != nil {
		return "", nil, err
	}
	switch host := strings.TrimPrefix(u.Host, "api."); {
	case host == "github.com":
		return "", &url.URL{Scheme: "https", Host: "api.github.com", Path: "/"}, nil
	case strings.HasSuffix(host, ".ghe.com"):
		return "https://" + host, &url.URL{Scheme: "https", Host: "api." + host, Path: "/"}, nil
	}
	u.Path = strings.TrimSuffix(u.Path, "/api/v3")
	site = u.String()
	u.Path += "/api/v3/"
	return site, u, nil
}

type api struct {
	client *http.Client
	url    *url.URL
}

// sdk is new for each request. One that is kept remembers a spent rate limit and then refuses by
// itself, with errors of its own kinds.
func (a *api) sdk() *github.Client {
	sdk := github.NewClient(a.client)
	sdk.BaseURL = a.url
	return sdk
}

func (a *api) Find(ctx context.Context, repo driver.Repository, head, _ string) ([]driver.Pull, error) {
	// The filter needs the owner's name of today, though a repository answers to its old ones.
	current, _, err := a.sdk().Repositories.Get(ctx, repo.Owner, repo.Name)
	if err != nil {
		return nil, err
	}
	options := &github.PullRequestListOptions{Head: current.GetOwner().GetLogin() + ":" + head, State: "all"}
	options.PerPage = pageSize
	var pulls []driver.Pull
	for range maxPages {
		page, response, err := a.sdk().PullRequests.List(ctx, repo.Owner, repo.Name, options)
		if err != nil {
			return nil, err
		}
		for _, pr := range page {
			pulls = append(pulls, convert(pr))
		}
		if options.Page = response.NextPage; options.Page == 0 {
			break
		}
	}
	return pulls, nil
}

func (a *api) Get(ctx context.Context, repo driver.Repository, number int64) (driver.Pull, error) {
	pr, _, err := a.sdk().PullRequests.Get(ctx, repo.Owner, repo.Name, int(number))
	return convert(pr), err
}

func (a *api) Create(ctx context.Context, repo driver.Repository, p forge.Proposal) (driver.Pull, error) {
	pr, _, err := a.sdk().PullRequests.Create(ctx, repo.Owner, repo.Name, &github.NewPullRequest{
		Head: &p.Head, Base: &p.Base, Title: &p.Title, Body: &p.Body, Draft: &p.Draft,
	})
	// On a free plan, private repositories have no drafts.
	if e, ok := errors.AsType[*driver.StatusError](err); ok && p.Draft && strings.Contains(e.Detail, "Draft pull requests are not supported") {
		p.Draft = false
		return a.Create(ctx, repo, p)
	}
	return convert(pr), err
}

func (a *api) SetBody(ctx context.Context, repo driver.Repository, number int64, body string) error {
	_, _, err := a.sdk().PullRequests.Edit(ctx, repo.Owner, repo.Name, int(number), &github.PullRequest{Body: &body})
	return err
}

// Standing leaves the right to push to git, which GitHub answers for the token and not just its user.
func (a *api) Standing(ctx context.Context, repo driver.Repository) (driver.Standing, error) {
	r, _, err := a.sdk().Repositories.Get(ctx, repo.Owner, repo.Name)
	return driver.Standing{Name: r.GetName(), DefaultBranch: r.GetDefaultBranch(), Archived: r.GetArchived()}, err
}

func convert(pr *github.PullRequest) driver.Pull {
	pull := driver.Pull{
		PullRequest: forge.PullRequest{Number: int64(pr.GetNumber()), URL: pr.GetHTMLURL(), State: forge.Open, Draft: pr.GetDraft()},
		Body:        pr.GetBody(),
	}
	if pr.GetHead().GetRepo().GetID() == pr.GetBase().GetRepo().GetID() {
		pull.Head = pr.GetHead().GetRef()
	}
	switch {
	case !pr.GetMergedAt().IsZero(): // a list leaves out "merged"
		pull.State = forge.Merged
	case pr.GetState() == "closed":
		pull.State = forge.Closed
	}
	return pull
}
