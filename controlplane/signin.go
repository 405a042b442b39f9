package controlplane

import (
	"context"

	"github.com/devboxes/devboxes/controlplane/people"
)

// SignInLink returns a link that signs someone in once, on the operator's word. With no Config.URL
// it is only a path.
func (s *Server) SignInLink(ctx context.Context, who people.LinkFor) (string, error) {
	path, err := s.services.people.OperatorLink(ctx, who)
	if err != nil {
		return "", err
	}
	return s.config.URL + path, nil
}
