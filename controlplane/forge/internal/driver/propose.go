package driver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/internal/giturl"
)

func (d *driver) Propose(ctx context.Context, p forge.Proposal) (forge.PullRequest, error) {
	repo, err := d.parseRepository(p.Repository)
	if err != nil {
		return forge.PullRequest{}, err
	}
	if p.Number != 0 {
		pull, err := d.api.Get(ctx, repo, p.Number)
		if err == nil {
			err = d.refresh(ctx, repo, pull, p.Body)
		}
		return d.result(pull, err, pullSubject(repo, p.Number))
	}
	if err := cmp.Or(giturl.ValidBranch(p.Head), giturl.ValidBranch(p.Base)); err != nil {
		return forge.PullRequest{}, permanent("%v", err)
	}
	pull, err := d.findOrOpen(ctx, repo, p)
	if err == nil {
		err = d.refresh(ctx, repo, pull, p.Body)
	}
	return d.result(pull, err, fmt.Sprintf("%s or its branches %s and %s", repo, p.Head, p.Base))
}

func (d *driver) findOrOpen(ctx context.Context, repo Repository, p forge.Proposal) (Pull, error) {
	unlock, err := d.lock(ctx, repo, "branch "+p.Head)
	if err != nil {
		return Pull{}, err
	}
	defer unlock()

	pulls, err := d.find(ctx, repo, p)
	if err != nil {
		return Pull{}, err
	}
	if len(pulls) > 0 {
		return pulls[0], nil
	}
	request := p
	request.Title, request.Body = title(cmp.Or(strings.TrimSpace(p.Title), p.Head)), newBody(p.Body)
	created, err := d.api.Create(ctx, repo, request)
	if err != nil {
		// The answer may have been lost, or another replica may have got there first.
		if mayExist(err) {
			if pulls, _ := d.find(ctx, repo, p); len(pulls) > 0 {
				return pulls[0], nil
			}
		}
		return Pull{}, err
	}
	racy, ok := d.api.(Racy)
	if !ok {
		return created, nil
	}
	// Whoever got the higher number withdraws.
	if pulls, err = d.find(ctx, repo, p); err != nil || len(pulls) == 0 || pulls[0].Number >= created.Number {
		return created, err
	}
	return pulls[0], racy.Withdraw(ctx, repo, created.Number)
}

// find returns the head branch's pull requests, with the one that stands for it first.
func (d *driver) find(ctx context.Context, repo Repository, p forge.Proposal) ([]Pull, error) {
	pulls, err := d.api.Find(ctx, repo, p.Head, p.Base)
	if err != nil {
		return nil, err
	}
	pulls = slices.DeleteFunc(pulls, func(pull Pull) bool { return pull.Head != p.Head })
	rank := map[forge.State]int{forge.Open: 0, forge.Merged: 1, forge.Closed: 2}
	slices.SortFunc(pulls, func(a, b Pull) int {
		return cmp.Or(rank[a.State]-rank[b.State], cmp.Compare(a.Number, b.Number))
	})
	return pulls, nil
}

func (d *driver) refresh(ctx context.Context, repo Repository, pull Pull, ours string) error {
	if pull.State != forge.Open {
		return nil
	}
	body, changed := refreshBody(pull.Body, ours)
	if !changed {
		return nil
	}
	return d.api.SetBody(ctx, repo, pull.Number, body)
}

func pullSubject(repo Repository, number int64) string {
	return fmt.Sprintf("%s or its pull request %d", repo, number)
}
