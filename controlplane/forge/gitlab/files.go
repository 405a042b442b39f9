package gitlab

import (
	"context"
	"io"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v2"

	"github.com/devboxes/devboxes/controlplane/forge/internal/driver"
	"github.com/devboxes/devboxes/internal/detect"
)

// someSize stands for a file's size, which a tree does not give. A Size of zero would not be read.
const someSize = 1

func (a *api) Tip(ctx context.Context, repo driver.Repository, branch string) (string, error) {
	b, _, err := a.sdk.Branches.GetBranch(repo.String(), branch, gitlab.WithContext(ctx))
	if err != nil || b == nil || b.Commit == nil {
		return "", err
	}
	return b.Commit.ID, nil
}

func (a *api) Tree(ctx context.Context, repo driver.Repository, commit, id string) ([]detect.Entry, error) {
	options := &gitlab.ListTreeOptions{Ref: &commit}
	if _, path, isFolder := strings.Cut(id, ":"); isFolder {
		options.Path = &path
	}
	nodes, err := list(func(page gitlab.ListOptions) ([]*gitlab.TreeNode, *gitlab.Response, error) {
		options.ListOptions = page
		return a.sdk.Repositories.ListTree(repo.String(), options, gitlab.WithContext(ctx))
	})
	return driver.Map(nodes, func(node *gitlab.TreeNode) detect.Entry {
		if node.Type == "tree" {
			return detect.Entry{Name: node.Name, ID: node.ID + ":" + node.Path, Mode: detect.GitMode(node.Mode)}
		}
		return detect.Entry{Name: node.Name, ID: node.ID, Mode: detect.GitMode(node.Mode), Size: someSize}
	}), err
}

func (a *api) Blob(ctx context.Context, repo driver.Repository, id string, limit int) ([]byte, error) {
	response, err := driver.Get(ctx, a.client, a.url(repo, "/repository/blobs/"+id+"/raw"))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(io.LimitReader(response.Body, int64(limit)))
}
