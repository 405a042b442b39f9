package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"code.gitea.io/sdk/gitea"
)

// CreateRepository makes User's repository name and returns its URL. The files are one commit on
// main; with none, the repository is empty.
func (g *GiteaServer) CreateRepository(ctx context.Context, name string, private bool, files map[string]string) (url string, err error) {
	api := g.client(gitea.SetToken(g.Token), gitea.SetContext(ctx))
	repo, _, err := api.CreateRepo(gitea.CreateRepoOption{Name: name, Private: private, DefaultBranch: "main"})
	if err != nil {
		return "", fmt.Errorf("create repository %s: %w", name, err)
	}
	if len(files) == 0 {
		return repo.HTMLURL, nil
	}
	if err := g.CommitFiles(ctx, name, files); err != nil {
		return "", fmt.Errorf("fill repository %s: %w", name, err)
	}
	// Gitea learns of a first commit in the background, and until then has no pull requests.
	return repo.HTMLURL, awaitGitea(ctx, func() error {
		repo, _, err := api.GetRepo(g.User, name)
		if err == nil && repo.Empty {
			return errors.New("the repository still counts as empty")
		}
		return err
	})
}

// CommitFiles adds new files to main in one commit, which the SDK cannot do. Gitea puts in LFS those
// that an earlier commit's attributes ask for.
func (g *GiteaServer) CommitFiles(ctx context.Context, name string, files map[string]string) error {
	type change struct {
		Operation string `json:"operation"`
		Path      string `json:"path"`
		Content   []byte `json:"content"`
	}
	commit := struct {
		Message string   `json:"message"`
		Files   []change `json:"files"`
	}{Message: "Start the repository"}
	for path, content := range files {
		commit.Files = append(commit.Files, change{"create", path, []byte(content)})
	}
	body, err := json.Marshal(commit)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.URL+"/api/v1/repos/"+g.User+"/"+name+"/contents", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "token "+g.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		answer, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, answer)
	}
	return nil
}
