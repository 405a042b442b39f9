// Package team keeps an Organization's members, their delegation tokens and its audit log.
package team

import (
	"github.com/devboxes/devboxes/controlplane/internal/plug"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Service serves MemberService and TokenService and AuditService.
type Service struct {
	*plug.Host
}

// Mount attaches the capability to its replica.
func (s *Service) Mount() error {
	s.Mux.Handle(api.NewMemberServiceHandler(s, s.Guarded))
	s.Mux.Handle(api.NewTokenServiceHandler(s, s.Guarded))
	s.Mux.Handle(api.NewAuditServiceHandler(s, s.Guarded))
	return nil
}
