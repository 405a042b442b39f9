package review

import (
	"context"
	"slices"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/project"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// AddTrust implements trust.add.
func (s *Service) AddTrust(ctx context.Context, req *v1.AddTrustRequest) (*v1.AddTrustResponse, error) {
	list, err := s.changeTrust(ctx, req.GetProject(), func(trusted []string) ([]string, error) {
		return append(trusted, req.GetEntries()...), nil // a Project is tidied as it is stored
	})
	return &v1.AddTrustResponse{List: list}, err
}

// RemoveTrust implements trust.remove.
func (s *Service) RemoveTrust(ctx context.Context, req *v1.RemoveTrustRequest) (*v1.RemoveTrustResponse, error) {
	list, err := s.changeTrust(ctx, req.GetProject(), func(trusted []string) ([]string, error) {
		var removed []string
		for _, text := range req.GetEntries() {
			entry, err := project.TidyTrusted(text)
			if err != nil {
				return nil, err
			}
			if !slices.Contains(trusted, entry) {
				return nil, refuse.NotFound("%s is not on the trust list; `devboxes trust list %s` shows it", entry, req.GetProject())
			}
			removed = append(removed, entry)
		}
		return slices.DeleteFunc(trusted, func(entry string) bool { return slices.Contains(removed, entry) }), nil
	})
	return &v1.RemoveTrustResponse{List: list}, err
}

// ListTrust implements trust.list.
func (s *Service) ListTrust(ctx context.Context, req *v1.ListTrustRequest) (*v1.ListTrustResponse, error) {
	chosen, err := project.Named(ctx, s.Store.Queries, access.From(ctx).Organization, req.GetProject())
	return &v1.ListTrustResponse{List: trustList(chosen.Project)}, err
}

func (s *Service) changeTrust(ctx context.Context, name string, edit func([]string) ([]string, error)) (*v1.TrustList, error) {
	changed, err := (&project.Service{Store: s.Store}).Change(ctx, name, func(p *v1.Project) (err error) {
		if p.Review == nil {
			p.Review = &v1.ReviewPolicy{}
		}
		p.Review.Trusted, err = edit(p.GetReview().GetTrusted())
		return err
	})
	return trustList(changed), err
}

func trustList(p *v1.Project) *v1.TrustList {
	return &v1.TrustList{Project: p.GetName(), Entries: p.GetReview().GetTrusted()}
}
