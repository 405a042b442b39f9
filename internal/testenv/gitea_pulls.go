package testenv

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"
)

// GiteaLine is a comment on a line of a file.
type GiteaLine struct {
	Path string
	Line int
	Body string
}

// GiteaReview is a submitted review. Its Lines are oldest first.
type GiteaReview struct {
	Author, Commit, Body string
	State                gitea.ReviewStateType
	Lines                []GiteaLine
}

// Commit writes a file on a branch, which starts from main if it is new, and returns the commit.
func (u *GiteaUser) Commit(repository, branch, path, content string) string {
	u.t.Helper()
	options := gitea.FileOptions{BranchName: branch, Message: "Change " + path}
	if _, _, err := u.API.GetRepoBranch(u.server.User, repository, branch); err != nil {
		options.BranchName, options.NewBranchName = "main", branch
	}
	content = base64.StdEncoding.EncodeToString([]byte(content))
	var made *gitea.FileResponse
	old, _, err := u.API.GetContents(u.server.User, repository, options.BranchName, path)
	if err == nil {
		made, _, err = u.API.UpdateFile(u.server.User, repository, path, gitea.UpdateFileOptions{FileOptions: options, SHA: old.SHA, Content: content})
	} else {
		made, _, err = u.API.CreateFile(u.server.User, repository, path, gitea.CreateFileOptions{FileOptions: options, Content: content})
	}
	require.NoError(u.t, err)
	return made.Commit.SHA
}

// Pull returns a pull request, with its Draft, Head.Sha, HasMerged and RequestedReviewers.
func (u *GiteaUser) Pull(repository string, number int64) *gitea.PullRequest {
	u.t.Helper()
	pull, _, err := u.API.GetPullRequest(u.server.User, repository, number)
	require.NoError(u.t, err)
	return pull
}

// Comment adds a plain comment to a pull request.
func (u *GiteaUser) Comment(repository string, number int64, body string) {
	u.t.Helper()
	_, _, err := u.API.CreateIssueComment(u.server.User, repository, number, gitea.CreateIssueCommentOption{Body: body})
	require.NoError(u.t, err)
}

// Comments returns a pull request's plain comments, oldest first.
func (u *GiteaUser) Comments(repository string, number int64) []*gitea.Comment {
	u.t.Helper()
	comments, _, err := u.API.ListIssueComments(u.server.User, repository, number, gitea.ListIssueCommentOptions{})
	require.NoError(u.t, err)
	return comments
}

// Review submits a review. A reply is a review with a comment on the same line.
func (u *GiteaUser) Review(repository string, number int64, state gitea.ReviewStateType, body string, lines ...GiteaLine) {
	u.t.Helper()
	review := gitea.CreatePullReviewOptions{State: state, Body: body}
	for _, l := range lines {
		review.Comments = append(review.Comments, gitea.CreatePullReviewComment{Path: l.Path, NewLineNum: int64(l.Line), Body: l.Body})
	}
	_, _, err := u.API.CreatePullReview(u.server.User, repository, number, review)
	require.NoError(u.t, err)
}

// Reviews returns the submitted ones among a pull request's first fifty, oldest first.
func (u *GiteaUser) Reviews(repository string, number int64) (reviews []GiteaReview) {
	u.t.Helper()
	found, _, err := u.API.ListPullReviews(u.server.User, repository, number, gitea.ListPullReviewsOptions{ListOptions: gitea.ListOptions{Page: 1, PageSize: 50}})
	require.NoError(u.t, err)
	for _, r := range found {
		if r.State == gitea.ReviewStatePending || r.State == gitea.ReviewStateRequestReview {
			continue
		}
		comments, _, err := u.API.ListPullReviewComments(u.server.User, repository, number, r.ID)
		require.NoError(u.t, err)
		slices.SortFunc(comments, func(a, b *gitea.PullReviewComment) int { return cmp.Compare(a.ID, b.ID) })
		review := GiteaReview{Author: r.Reviewer.UserName, Commit: r.CommitID, Body: r.Body, State: r.State}
		for _, c := range comments {
			review.Lines = append(review.Lines, GiteaLine{c.Path, int(c.LineNum), c.Body})
		}
		reviews = append(reviews, review)
	}
	return reviews
}

// SetStatus reports a check's result on a commit, as CI would.
func (u *GiteaUser) SetStatus(repository, commit, name string, state gitea.StatusState, description string) {
	u.t.Helper()
	_, _, err := u.API.CreateStatus(u.server.User, repository, commit, gitea.CreateStatusOption{
		Context: name, State: state, Description: description, TargetURL: "https://ci.example.com/" + commit,
	})
	require.NoError(u.t, err)
}

// Merge ends a pull request's being a draft, and merges it once Gitea has checked it for conflicts.
func (u *GiteaUser) Merge(repository string, number int64) {
	u.t.Helper()
	if u.Pull(repository, number).Draft {
		_, _, err := u.API.EditPullRequest(u.server.User, repository, number, gitea.EditPullRequestOption{Title: "Ready"})
		require.NoError(u.t, err)
	}
	require.NoError(u.t, awaitGitea(u.t.Context(), func() error {
		merged, _, err := u.API.MergePullRequest(u.server.User, repository, number, gitea.MergePullRequestOption{Style: gitea.MergeStyleMerge})
		if err == nil && !merged {
			return errors.New("the pull request cannot be merged")
		}
		return err
	}))
}

// Close closes a pull request without merging it.
func (u *GiteaUser) Close(repository string, number int64) {
	u.t.Helper()
	_, _, err := u.API.EditPullRequest(u.server.User, repository, number, gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	require.NoError(u.t, err)
}
