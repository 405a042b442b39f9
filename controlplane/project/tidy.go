package project

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/blueprints"
	"github.com/devboxes/devboxes/controlplane/provider"
	"github.com/devboxes/devboxes/controlplane/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/giturl"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

var folderName = regexp.MustCompile(`^[A-Za-z0-9_.][A-Za-z0-9._-]*$`)

// tidy checks a Project and gives each value its one spelling. What it already had before is
// not judged again, so that one stale setting does not block a change to another.
func tidy(ctx context.Context, q *db.Queries, caller access.Caller, p, before *v1.Project) error {
	p.Name = strings.ToLower(p.GetName())
	p.CreateTime = nil
	p.Blueprint = strings.ToLower(strings.TrimSpace(p.GetBlueprint()))
	p.Runner = strings.ToLower(strings.TrimSpace(p.GetRunner()))

	for _, model := range []*string{&p.Model, &p.FastModel} {
		if *model == "" {
			continue
		}
		name, err := provider.ParseModel(*model)
		if err != nil {
			return err
		}
		*model = name.String()
	}
	if p.GetBlueprint() != "" {
		if _, err := blueprints.Latest(ctx, q, caller.Organization, p.GetBlueprint()); err != nil {
			return err
		}
	}
	if p.GetRunner() != "" && p.GetRunner() != before.GetRunner() {
		if exists, err := q.RunnerExists(ctx, caller.Organization, p.GetRunner()); err != nil {
			return err
		} else if !exists {
			return refuse.NotFound("no Runner is named %q; make it with `devboxes runner create %[1]s`", p.GetRunner())
		}
	}
	return cmp.Or(tidyWorkspace(p.GetWorkspace()), tidyRepositories(caller, p.GetRepositories(), before.GetRepositories()))
}

func tidyWorkspace(w *v1.Workspace) error {
	if w == nil {
		return nil
	}
	w.TestCommand = strings.TrimSpace(strings.ReplaceAll(w.GetTestCommand(), "\r\n", "\n"))
	if w.Image = strings.TrimSpace(w.GetImage()); w.GetImage() != "" {
		if _, err := reference.ParseAnyReference(w.GetImage()); err != nil {
			return refuse.Invalid("%q is not an image's name, such as golang:1.26: %v", w.GetImage(), err)
		}
	}
	return nil
}

func tidyRepositories(caller access.Caller, repositories, before []*v1.Repository) error {
	if len(repositories) == 0 {
		return refuse.Invalid("a Project needs a repository; give one with --repo URL")
	}
	var urls []giturl.URL
	for i, r := range repositories {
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
		if slices.ContainsFunc(repositories[:i], func(other *v1.Repository) bool { return strings.EqualFold(other.GetName(), r.GetName()) }) {
			return refuse.Invalid("two repositories would share the folder /workspace/%s; give one of them another name", r.GetName())
		}
		urls = append(urls, url)
	}
	return nil
}

func tidyRepository(r *v1.Repository) (giturl.URL, error) {
	url, err := giturl.Parse(r.GetUrl())
	if err != nil {
		return url, refuse.Invalid("%v", err)
	}
	r.Url = url.Clone()
	r.Name = cmp.Or(strings.TrimSpace(r.GetName()), url.Name())
	if !folderName.MatchString(r.GetName()) || slices.Contains([]string{".", "..", ".git"}, strings.ToLower(r.GetName())) {
		return url, refuse.Invalid("%q cannot name a repository's folder; use letters, digits, dots, dashes and underscores", r.GetName())
	}
	if r.BaseBranch = strings.TrimPrefix(strings.TrimSpace(r.GetBaseBranch()), "refs/heads/"); r.GetBaseBranch() != "" {
		if err := giturl.ValidBranch(r.GetBaseBranch()); err != nil {
			return url, refuse.Invalid("%v", err)
		}
	}
	return url, nil
}
