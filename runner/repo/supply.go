package repo

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/devboxes/devboxes/runner/repo/internal/lfs"
)

// supply is what a commit needs beyond its own objects: submodules, and the content of LFS files.
type supply struct {
	submodules []submodule
	content    []lfs.Pointer // that the Runner holds
	plain      []string      // files that their attributes put in LFS, but that git holds itself
	notices    []string      // of what is lacking
}

// gather fetches what the commits of s need. What cannot be had is a notice, and no error. A
// commit is trusted if no agent could have chosen it: only such a one may name a new address.
func (r *Repo) gather(ctx context.Context, s State, baseTrusted bool) error {
	if !r.survey.hasSubmodules && r.lfs == nil {
		return nil
	}
	needed := slices.Concat(s.commits(), r.state.commits())
	maps.DeleteFunc(r.supplies, func(commit string, _ supply) bool { return !slices.Contains(needed, commit) })
	for _, commit := range s.commits() { // Base comes first
		if _, done := r.supplies[commit]; done {
			continue
		}
		var found supply
		if r.survey.hasSubmodules {
			if err := r.gatherSubmodules(ctx, commit, baseTrusted && commit == s.Base, &found); err != nil {
				return err
			}
		}
		if r.lfs != nil {
			if err := r.gatherContent(ctx, commit, &found); err != nil {
				return err
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		r.supplies[commit] = found
	}
	return nil
}

// Notices says what a sandbox goes without, such as a submodule that could not be fetched. Capture,
// Commit and Sync tell of what becomes so later.
func (r *Repo) Notices() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.lacking()
}

func (r *Repo) lacking() []string {
	notices := r.supplies[r.state.Work].notices
	if rest := len(notices) - maxListed; rest > 0 {
		return append(notices[:maxListed:maxListed], fmt.Sprintf("%d more submodules or sets of Git LFS files are lacking.", rest))
	}
	return slices.Clone(notices)
}
