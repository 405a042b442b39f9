// Package team keeps an Organization's members, their delegation tokens and its audit log.
package team

import (
	"time"

	"github.com/devboxes/devboxes/controlplane/internal/plug"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
)

// Service serves MemberService, TokenService and AuditService.
type Service struct {
	*plug.Host
}

// Mount attaches the capability to its replica.
func (s *Service) Mount() error {
	s.Mux.Handle(api.NewMemberServiceHandler(s, s.Guarded))
	s.Mux.Handle(api.NewTokenServiceHandler(s, s.Guarded))
	s.Mux.Handle(api.NewAuditServiceHandler(s, s.Guarded))
	s.Every(time.Hour, "delete expired tokens", s.Store.CollectTokens)
	s.Every(10*time.Minute, "forget old idempotency keys", s.Store.CollectKeyedCalls)
	return nil
}
