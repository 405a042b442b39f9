// Package driver makes a forge.Forge of the few calls that differ between forges.
package driver

import (
	"context"
	"net/url"
	"regexp"
	"strings"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/internal/detect"
)

// API is one forge's calls, made with the client from Service.Client.
type API interface {
	// Find returns the pull requests, in any state, from head in the repository itself. It may
	// return others too, and may miss old ones whose base is no longer base.
	Find(ctx context.Context, repo Repository, head, base string) ([]Pull, error)
	Get(ctx context.Context, repo Repository, number int64) (Pull, error)
	Create(ctx context.Context, repo Repository, proposal forge.Proposal) (Pull, error)
	SetBody(ctx context.Context, repo Repository, number int64, body string) error
	Standing(ctx context.Context, repo Repository) (Standing, error)
	// Tip returns a branch's commit.
	Tip(ctx context.Context, repo Repository, branch string) (string, error)
	// Tree lists a commit's or a tree's own entries or, with detect.ErrPartial, some of them.
	Tree(ctx context.Context, repo Repository, id string) ([]detect.Entry, error)
	// Blob returns a file in base64.
	Blob(ctx context.Context, repo Repository, id string) (string, error)
}

// Standing is what a forge says of a repository to one account.
type Standing struct {
	Name, DefaultBranch                string
	Archived, ReadOnly, NoPullRequests bool
}

// Racy is the API of a forge on which two requests at once can both open a pull request.
type Racy interface {
	// Withdraw closes the second.
	Withdraw(ctx context.Context, repo Repository, number int64) error
}

// Service describes a forge and the account on it.
type Service struct {
	Name  string // as in `devboxes forge add NAME`
	URL   string // its base URL, or empty for the default
	Token string
	Needs string // the permissions that a token needs, in the forge's own words
}

// Repository is a checked "owner/name".
type Repository struct{ Owner, Name string }

func (r Repository) String() string { return r.Owner + "/" + r.Name }

// Pull is a pull request with the parts that only this package needs.
type Pull struct {
	forge.PullRequest
	Head string // empty if the branch is in a fork
	Body string
}

// New returns the Forge that calls api.
func New(service Service, api API) forge.Forge { return &driver{service, api} }

type driver struct {
	service Service
	api     API
}

func (d *driver) PullRequest(ctx context.Context, repository string, number int64) (forge.PullRequest, error) {
	repo, err := parseRepository(repository)
	if err != nil {
		return forge.PullRequest{}, err
	}
	pull, err := d.api.Get(ctx, repo, number)
	return d.result(pull, err, pullSubject(repo, number))
}

func (d *driver) Check(ctx context.Context, repository string) error {
	repo, err := parseRepository(repository)
	if err != nil {
		return err
	}
	switch standing, err := d.api.Standing(ctx, repo); {
	case err != nil:
		return d.service.explain(err, repo.String())
	case standing.Name == "":
		return d.service.notAPI()
	case standing.Archived:
		return permanent("%s is archived, so it takes no changes: unarchive it on %s", repo, d.service.site())
	case standing.NoPullRequests:
		return permanent("%s has pull requests turned off: turn them on in its settings", repo)
	case standing.ReadOnly:
		return permanent("the token's user may not push to %s: give that user write access, or %s", repo, d.service.replaceToken())
	}
	return nil
}

// result checks what a forge returned, since its URL is stored and shown as a link.
func (d *driver) result(pull Pull, err error, subject string) (forge.PullRequest, error) {
	if err == nil && (pull.Number <= 0 || !isWebURL(pull.URL)) {
		err = errNotAPI
	}
	if err != nil {
		return forge.PullRequest{}, d.service.explain(err, subject)
	}
	return pull.PullRequest, nil
}

func isWebURL(s string) bool {
	const maxLength = 2048
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && len(s) <= maxLength && visibleASCII.MatchString(s)
}

var (
	name         = regexp.MustCompile(`^[\w.-]{1,100}$`)
	visibleASCII = regexp.MustCompile(`^[!-~]+$`)
)

func parseRepository(s string) (Repository, error) {
	owner, repo, _ := strings.Cut(s, "/")
	for _, part := range []string{owner, repo} {
		if !name.MatchString(part) || part == "." || part == ".." {
			return Repository{}, permanent("%.100q is not a repository's owner/name: check its URL and the forge's", s)
		}
	}
	return Repository{owner, repo}, nil
}
