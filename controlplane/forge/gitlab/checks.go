package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v2"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/internal/driver"
)

// states has the statuses in which a job is not waiting or running.
var states = map[string]forge.CheckState{
	"success": forge.Passed, "skipped": forge.Passed, "failed": forge.Failed,
	"canceled": forge.Stopped, "canceling": forge.Stopped, "manual": forge.Stopped,
}

// Checks reads a commit's statuses, which are its pipelines' jobs and what other services report.
func (a *api) Checks(ctx context.Context, repo driver.Repository, commit string) ([]forge.Check, error) {
	tested, err := a.mergedResults(ctx, repo, commit)
	if err != nil {
		return nil, err
	}
	type job struct{ ref, name string }
	latest := map[job]*gitlab.CommitStatus{}
	for _, sha := range append(tested, commit) {
		statuses, err := list(func(page gitlab.ListOptions) ([]*gitlab.CommitStatus, *gitlab.Response, error) {
			return a.sdk.Commits.GetCommitStatuses(repo.String(), sha, &gitlab.GetCommitStatusesOptions{ListOptions: page}, gitlab.WithContext(ctx))
		})
		if err != nil {
			return nil, err
		}
		for _, s := range statuses {
			if s == nil {
				continue
			}
			if key := (job{s.Ref, s.Name}); latest[key] == nil || latest[key].ID < s.ID {
				latest[key] = s
			}
		}
	}
	statuses := slices.SortedFunc(maps.Values(latest), func(a, b *gitlab.CommitStatus) int { return cmp.Compare(a.ID, b.ID) })
	return driver.Map(statuses, func(s *gitlab.CommitStatus) forge.Check {
		check := forge.Check{
			ID: fmt.Sprint(s.ID), Name: s.Name, Description: s.Description, State: cmp.Or(states[s.Status], forge.Pending),
			URL: cmp.Or(s.TargetURL, fmt.Sprintf("%s%s/-/pipelines/%d", strings.TrimSuffix(a.sdk.BaseURL().String(), "api/v4/"), repo, s.PipelineID)),
		}
		if s.AllowFailure && check.State != forge.Pending {
			check.State = forge.Passed
		}
		return check
	}), nil
}

// mergedResults returns the commits that GitLab has made, to test commit as it would be once merged.
func (a *api) mergedResults(ctx context.Context, repo driver.Repository, commit string) (tested []string, _ error) {
	requests, _, err := a.sdk.Commits.ListMergeRequestsByCommit(repo.String(), commit, gitlab.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	for _, request := range requests {
		if request == nil || request.State != "opened" || request.SHA != commit {
			continue
		}
		mr, err := a.get(ctx, repo, request.IID)
		if err != nil {
			return nil, err
		}
		if mr.HeadPipeline == nil || !strings.HasSuffix(mr.HeadPipeline.Ref, "/merge") {
			continue
		}
		// The pipeline may still be an earlier commit's.
		result, _, err := a.sdk.Commits.GetCommit(repo.String(), mr.HeadPipeline.SHA, nil, gitlab.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if result != nil && slices.Contains(result.ParentIDs, commit) {
			tested = append(tested, result.ID)
		}
	}
	return tested, nil
}

// Log gets a 404 for a status that is not a job's.
func (a *api) Log(ctx context.Context, repo driver.Repository, check forge.Check, limit int) (string, error) {
	id, _ := strconv.ParseInt(check.ID, 10, 64)
	return driver.Tail(ctx, a.client, a.url(repo, fmt.Sprintf("/jobs/%d/trace", id)), limit)
}
