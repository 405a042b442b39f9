package github

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/url"

	"github.com/devboxes/devboxes/controlplane/forge/internal/driver"
	"github.com/devboxes/devboxes/internal/detect"
)

func (a *api) Tip(ctx context.Context, repo driver.Repository, branch string) (string, error) {
	ref, _, err := a.sdk().Git.GetRef(ctx, repo.Owner, repo.Name, "heads/"+branch)
	return ref.GetObject().GetSHA(), err
}

func (a *api) Tree(ctx context.Context, repo driver.Repository, commit, id string) ([]detect.Entry, error) {
	tree, _, err := a.sdk().Git.GetTree(ctx, repo.Owner, repo.Name, url.PathEscape(cmp.Or(id, commit)), false)
	if err != nil {
		return nil, err
	}
	entries := make([]detect.Entry, len(tree.Entries))
	for i, e := range tree.Entries {
		entries[i] = detect.Entry{Name: e.GetPath(), ID: e.GetSHA(), Mode: detect.GitMode(e.GetMode()), Size: int64(e.GetSize())}
	}
	if tree.GetTruncated() {
		return entries, detect.ErrPartial
	}
	return entries, nil
}

func (a *api) Blob(ctx context.Context, repo driver.Repository, id string, _ int) ([]byte, error) {
	blob, _, err := a.sdk().Git.GetBlob(ctx, repo.Owner, repo.Name, id)
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(blob.GetContent())
}
