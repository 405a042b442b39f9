package gitea

import (
	"cmp"
	"context"
	"encoding/base64"

	"code.gitea.io/sdk/gitea"

	"github.com/devboxes/devboxes/controlplane/forge/internal/driver"
	"github.com/devboxes/devboxes/internal/detect"
)

// treePage is the size of a tree's page on a server with the default settings.
const treePage = 1000

func (a *api) Tip(ctx context.Context, repo driver.Repository, branch string) (string, error) {
	b, _, err := a.sdk(ctx).GetRepoBranch(repo.Owner, repo.Name, branch)
	if err != nil || b == nil || b.Commit == nil {
		return "", err
	}
	return b.Commit.ID, nil
}

func (a *api) Tree(ctx context.Context, repo driver.Repository, commit, id string) (entries []detect.Entry, _ error) {
	for page := range detect.MaxEntries / treePage {
		tree, _, err := a.sdk(ctx).GetTrees(repo.Owner, repo.Name, gitea.ListTreeOptions{Ref: cmp.Or(id, commit), ListOptions: gitea.ListOptions{Page: page + 1}})
		if err != nil {
			return nil, err
		}
		for _, e := range tree.Entries {
			entries = append(entries, detect.Entry{Name: e.Path, ID: e.SHA, Mode: detect.GitMode(e.Mode), Size: e.Size})
		}
		if len(entries) >= tree.TotalCount {
			return entries, nil
		} else if len(entries) >= detect.MaxEntries {
			break
		}
	}
	return entries, detect.ErrPartial
}

func (a *api) Blob(ctx context.Context, repo driver.Repository, id string, _ int) ([]byte, error) {
	blob, _, err := a.sdk(ctx).GetBlob(repo.Owner, repo.Name, id)
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(blob.Content)
}
