package project

import (
	"cmp"
	"context"
	"slices"

	"buf.build/go/protovalidate"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/hosts"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// AllowHost implements project.allow.
func (s *Service) AllowHost(ctx context.Context, req *v1.AllowHostRequest) (*v1.AllowHostResponse, error) {
	changed, err := s.change(ctx, req.GetName(), func(p *v1.Project) error {
		p.Workspace = cmp.Or(p.GetWorkspace(), &v1.Workspace{})
		p.Workspace.AllowedHosts = append(p.Workspace.AllowedHosts, req.GetHost())
		return protovalidate.Validate(p.GetWorkspace()) // for the list's length
	})
	return &v1.AllowHostResponse{Project: changed}, err
}

// DisallowHost implements project.disallow.
func (s *Service) DisallowHost(ctx context.Context, req *v1.DisallowHostRequest) (*v1.DisallowHostResponse, error) {
	host, err := hosts.Parse(req.GetHost())
	if err != nil {
		return nil, refuse.Invalid("%v", err)
	}
	changed, err := s.change(ctx, req.GetName(), func(p *v1.Project) error {
		i := slices.Index(p.GetWorkspace().GetAllowedHosts(), host.String())
		if i < 0 {
			return refuse.NotFound("%s is not on the Project's list; `devboxes project show %s` shows it", host, p.GetName())
		}
		p.Workspace.AllowedHosts = slices.Delete(p.Workspace.AllowedHosts, i, i+1)
		return nil
	})
	return &v1.DisallowHostResponse{Project: changed}, err
}

// tidyReach sorts what a Project's sandboxes may reach, and gives each entry its one spelling.
func tidyReach(caller access.Caller, w, before *v1.Workspace) error {
	if w == nil {
		return nil
	}
	for i, text := range w.GetAllowedHosts() {
		host, err := hosts.Parse(text)
		if err != nil {
			return refuse.Invalid("%v", err)
		}
		w.AllowedHosts[i] = host.String()
		if err := caller.CheckLocal(host.IsLocal() && !slices.Contains(before.GetAllowedHosts(), host.String())); err != nil {
			return err
		}
	}
	for i, text := range w.GetReadableRepositories() {
		url, err := giturl.Parse(text)
		if err != nil {
			return refuse.Invalid("%v", err)
		}
		if url.IsPath() {
			return refuse.Invalid("a sandbox cannot read the folder %s; only a repository on a forge can be readable", url)
		}
		w.ReadableRepositories[i] = url.String()
	}
	w.AllowedHosts = slices.Compact(slices.Sorted(slices.Values(w.GetAllowedHosts())))
	w.ReadableRepositories = slices.Compact(slices.Sorted(slices.Values(w.GetReadableRepositories())))
	return nil
}
