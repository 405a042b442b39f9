package installation

import (
	"errors"
	"net/http"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/forge/github"
	"github.com/devboxes/devboxes/controlplane/review"
	"github.com/devboxes/devboxes/db"
)

// receive takes a delivery to the shared App, for the Organization that has bound its installation.
func (s *Service) receive(r *http.Request, body []byte) (status int, err error) {
	ctx := r.Context()
	app, err := s.Store.GetSharedApp(ctx)
	if db.Missing(err) {
		return http.StatusNotFound, errors.New("this control plane shares no GitHub App")
	} else if err != nil {
		return http.StatusInternalServerError, err
	}
	secret, err := s.Key.Open(app.SealedWebhookSecret, webhookSecretPlace)
	if err != nil {
		return http.StatusInternalServerError, err
	}
	delivery, err := github.AppWebhook(r.Header, body, string(secret))
	if err != nil {
		return http.StatusUnauthorized, err
	}
	bound, err := s.Store.GetInstallation(ctx, delivery.Installation)
	if err == nil {
		err = s.Store.InTx(ctx, func(tx db.Tx) error {
			if !delivery.Uninstalled {
				return review.Prompt(ctx, tx, bound.OrganizationID, bound.ForgeURL, delivery.Delivery)
			}
			if dropped, err := tx.DropInstallation(ctx, bound.ID); err != nil || dropped == 0 {
				return err
			}
			caller := access.Caller{Organization: bound.OrganizationID, Name: "GitHub", Channel: "webhook", Address: access.Inet(r.RemoteAddr)}
			return access.Record(ctx, tx.Queries, caller, "installation.unbind", true, access.Target{"name": bound.Account})
		})
	}
	if err != nil && !db.Missing(err) {
		return http.StatusInternalServerError, err
	}
	return http.StatusNoContent, nil
}
