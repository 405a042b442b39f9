package gitea

import (
	"cmp"
	"context"
	"regexp"

	"code.gitea.io/sdk/gitea"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/internal/driver"
)

var draftPrefixes = regexp.MustCompile(`^(?i:WIP:\s*|\[WIP\]\s*)+`)

func (a *api) MarkReady(ctx context.Context, repo driver.Repository, pull driver.Pull) error {
	title := cmp.Or(draftPrefixes.ReplaceAllString(pull.Title, ""), pull.Head)
	pr, _, err := a.sdk(ctx).EditPullRequest(repo.Owner, repo.Name, pull.Number, gitea.EditPullRequestOption{Title: title})
	if err == nil && pr.Draft {
		return &forge.Error{Message: pull.URL + " is a draft by a prefix that is this server's own: take it off the title", Permanent: true}
	}
	return err
}

func (a *api) RequestReview(ctx context.Context, repo driver.Repository, number int64, user string) error {
	_, err := a.sdk(ctx).CreateReviewRequests(repo.Owner, repo.Name, number, gitea.PullReviewRequestOptions{Reviewers: []string{user}})
	return err
}

func (a *api) Merge(ctx context.Context, repo driver.Repository, pull driver.Pull, method forge.MergeMethod) error {
	merged, _, err := a.sdk(ctx).MergePullRequest(repo.Owner, repo.Name, pull.Number, gitea.MergePullRequestOption{
		Style: gitea.MergeStyle(method), HeadCommitId: pull.Commit,
	})
	if err == nil && !merged {
		return &forge.Error{Message: pull.URL + " has not been merged yet: try again later"}
	}
	return err
}
