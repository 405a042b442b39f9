// Package schedule starts tasks on a cron line.
package schedule

import (
	"github.com/devboxes/devboxes/controlplane/internal/plug"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Service serves ScheduleService.
type Service struct {
	*plug.Host
}

// Mount attaches the capability to its replica.
func (s *Service) Mount() error {
	s.Mux.Handle(api.NewScheduleServiceHandler(s, s.Guarded))
	return nil
}
