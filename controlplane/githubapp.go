package controlplane

import (
	"context"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// SharedAppLink returns a link that creates the GitHub App which every Organization may install. It
// needs Config.URL. Unless told to replace it, it refuses if there is such an App.
func (s *Server) SharedAppLink(ctx context.Context, app *v1.CreateAppRequest, replace bool) (string, error) {
	return s.services.installations.CreateSharedApp(ctx, app, replace)
}
