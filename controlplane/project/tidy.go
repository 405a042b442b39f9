package project

import (
	"cmp"
	"context"
	"strings"

	"github.com/distribution/reference"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/blueprints"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/provider"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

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
		var err error
		if *model, err = provider.TidyModel(*model); err != nil {
			return err
		}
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
	return cmp.Or(
		tidyWorkspace(p.GetWorkspace()),
		tidyReach(caller, p.GetWorkspace(), before.GetWorkspace()),
		tidyRepositories(caller, p.GetRepositories(), before.GetRepositories()),
	)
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
