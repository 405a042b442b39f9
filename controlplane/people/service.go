// Package people signs people in, and lets them join Organizations.
//
// An address is proved only by what the operator trusts: its providers, its mail and its own word.
// What one Organization says of someone, through its provider or an invitation's link, gives a
// sign-in that is confined to that Organization, and never finds a person by their address.
package people

import (
	"time"

	"github.com/riverqueue/river"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/plug"
	api "github.com/devboxes/devboxes/proto/devboxes/v1/devboxesv1connect"
	"github.com/devboxes/devboxes/web"
)

// Config is the operator's settings for signing in. Each way that is nil is off.
type Config struct {
	GitHub *GitHub
	OIDC   *OIDC
	Mail   *Mail
	// OpenSignUp lets in anyone who proves an address, and lets them found Organizations.
	OpenSignUp bool
}

// Service serves PersonService, SignInService and InvitationService, and their pages.
type Service struct {
	*plug.Host
	Config Config

	ways []way
}

// Mount attaches the capability to its replica.
func (s *Service) Mount() error {
	s.Mux.Handle(api.NewPersonServiceHandler(s, s.Guarded))
	s.Mux.Handle(api.NewSignInServiceHandler(s, s.Guarded))
	s.Mux.Handle(api.NewInvitationServiceHandler(s, s.Guarded))

	s.page("GET "+web.SignInPath, s.showWays)
	s.page("POST /sign-in/mail", s.askForLink)
	s.page("GET "+linkPath+"{secret}", s.showLink)
	s.page("POST "+linkPath+"{secret}", s.spendLink)
	s.page("POST /sign-out", s.signOut)
	s.mountWays()
	s.page("GET /sso", s.findSSO)
	s.page("GET "+access.SSOPath("{organization}"), s.showSSO)
	s.page("POST "+access.SSOPath("{organization}"), s.startSSO)
	s.page("GET "+access.SSOPath("{organization}")+callbackPath, s.finishSSO)
	s.page("GET "+invitationPath+"{secret}", s.showInvitation)
	s.page("POST "+invitationPath+"{secret}", s.joinByLink)
	s.page("POST "+DeviceCodePath, s.askForDevice)
	s.page("POST "+DeviceTokenPath, s.pollDevice)
	s.page("GET "+devicePath, s.showDevice)
	s.page("POST "+devicePath, s.answerDevice)

	if s.Config.Mail != nil {
		s.Queues[mailQueue] = river.QueueConfig{MaxWorkers: mailWorkers} // so that a slow server holds up nothing else
	}
	river.AddWorker(s.Workers, river.WorkFunc(s.mailLink))
	river.AddWorker(s.Workers, river.WorkFunc(s.mailInvitation))
	s.Every(10*time.Minute, "delete expired sign-ins", s.Store.SweepSignIns)
	return nil
}
