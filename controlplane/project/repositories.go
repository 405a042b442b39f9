package project

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/internal/giturl"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// maxStem leaves room for a number in a repository's name of 100 characters.
const maxStem = 96

var (
	folderName  = regexp.MustCompile(`^[A-Za-z0-9_.][A-Za-z0-9._-]*$`)
	notInFolder = regexp.MustCompile(`[^A-Za-z0-9._]+`)
)

func tidyRepositories(caller access.Caller, repositories, before []*v1.Repository) error {
	var urls []giturl.URL
	for _, r := range repositories {
		url, err := tidyRepository(r)
		if err != nil {
			return err
		}
		known := slices.ContainsFunc(before, func(old *v1.Repository) bool { return old.GetUrl() == r.GetUrl() })
		if err := caller.CheckLocal(url.IsLocal() && !known); err != nil {
			return err
		}
		if slices.ContainsFunc(urls, url.Equal) {
			return refuse.Invalid("the repository %s is given twice", url)
		}
		urls = append(urls, url)
	}
	return nameRepositories(repositories, urls)
}

func tidyRepository(r *v1.Repository) (giturl.URL, error) {
	url, err := giturl.Parse(r.GetUrl())
	if err != nil {
		return url, refuse.Invalid("%v", err)
	}
	r.Url = url.Clone()
	if r.Name = strings.TrimSpace(r.GetName()); r.GetName() != "" {
		if !folderName.MatchString(r.GetName()) || slices.Contains([]string{".", "..", ".git"}, strings.ToLower(r.GetName())) {
			return url, refuse.Invalid("%q cannot name a repository's folder; use letters, digits, dots, dashes and underscores", r.GetName())
		}
	}
	r.BaseBranch, err = TidyBranch(r.GetBaseBranch())
	return url, err
}

// TidyBranch returns a branch's name in its one spelling, which is empty for a blank one.
func TidyBranch(text string) (string, error) {
	branch := strings.TrimPrefix(strings.TrimSpace(text), "refs/heads/")
	if branch != "" {
		if err := giturl.ValidBranch(branch); err != nil {
			return "", refuse.Invalid("%v", err)
		}
	}
	return branch, nil
}

// nameRepositories gives each unnamed repository a folder of its own: its name, else owner-name,
// else that and a number. Letter case does not set two apart, as on some file systems.
func nameRepositories(repositories []*v1.Repository, urls []giturl.URL) error {
	taken, wanted := map[string]bool{}, map[string]int{}
	for i, r := range repositories {
		switch name := strings.ToLower(r.GetName()); {
		case name == "":
			wanted[strings.ToLower(urls[i].Name())]++
		case taken[name]:
			return refuse.Invalid("two repositories are named %q; leave a name out to have one chosen", r.GetName())
		default:
			taken[name] = true
		}
	}
	for i, r := range repositories {
		if r.GetName() != "" {
			continue
		}
		r.Name = urls[i].Name()
		if name := strings.ToLower(r.GetName()); taken[name] || wanted[name] > 1 {
			r.Name = withOwner(urls[i])
		}
		for stem, n := r.GetName(), 2; taken[strings.ToLower(r.GetName())]; n++ {
			r.Name = fmt.Sprintf("%.*s-%d", maxStem, stem, n)
		}
		taken[strings.ToLower(r.GetName())] = true
	}
	return nil
}

func withOwner(url giturl.URL) string {
	owner := notInFolder.ReplaceAllString(path.Base(path.Dir(url.String())), "-")
	return fmt.Sprintf("%.*s", maxStem, strings.TrimLeft(owner+"-"+url.Name(), "-"))
}
