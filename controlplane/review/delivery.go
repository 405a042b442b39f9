package review

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/forge"
	"github.com/devboxes/devboxes/controlplane/forge/gitea"
	"github.com/devboxes/devboxes/controlplane/forge/github"
	"github.com/devboxes/devboxes/controlplane/forge/gitlab"
	"github.com/devboxes/devboxes/controlplane/internal/prose"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// maxDeliveryBytes is far above any event about a pull request.
const maxDeliveryBytes = 5 << 20

var verifiers = map[v1.ForgeKind]func(http.Header, []byte, string) (forge.Delivery, error){
	v1.ForgeKind_FORGE_KIND_GITHUB: github.Webhook,
	v1.ForgeKind_FORGE_KIND_GITEA:  gitea.Webhook,
	v1.ForgeKind_FORGE_KIND_GITLAB: gitlab.Webhook,
}

// Webhook takes a forge's delivery. Nothing in one is believed but where to look.
func (s *Service) Webhook(w http.ResponseWriter, r *http.Request) {
	status, err := s.receive(w, r)
	if status == http.StatusInternalServerError {
		if r.Context().Err() == nil {
			s.Log.Error("could not take a webhook", "error", err)
		}
		err = errors.New("the control plane failed; its log has the cause")
	}
	if err != nil {
		http.Error(w, err.Error(), status)
		return
	}
	w.WriteHeader(status)
}

func (s *Service) receive(w http.ResponseWriter, r *http.Request) (status int, err error) {
	id, _ := uuid.Parse(r.PathValue("id")) // what is no id finds no webhook
	row, err := s.Store.GetWebhook(r.Context(), id)
	if err != nil && !db.Missing(err) {
		return http.StatusInternalServerError, err
	}
	webhook, verify := row.Webhook, verifiers[v1.ForgeKind(row.Kind)]
	if verify == nil {
		return http.StatusNotFound, errors.New("there is no such webhook; `devboxes webhook list` shows them")
	}
	secret, err := s.Key.Open(webhook.SealedSecret, place(webhook.OrganizationID, webhook.ID))
	if err != nil {
		return http.StatusInternalServerError, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDeliveryBytes))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return http.StatusRequestEntityTooLarge, errors.New("a delivery can be at most 5 MiB")
	} else if err != nil {
		return http.StatusBadRequest, err
	}
	delivery, err := verify(r.Header, body, string(secret))
	if err != nil {
		return http.StatusUnauthorized, err
	}
	if err := s.Store.InTx(r.Context(), func(tx db.Tx) error { return prompt(r.Context(), tx, webhook, delivery) }); err != nil {
		return http.StatusInternalServerError, err
	}
	return http.StatusNoContent, nil
}

// prompt makes a look due for each Session that a delivery is about, unless it has come before.
// Those about nothing of ours, which are most, are not stored.
func prompt(ctx context.Context, tx db.Tx, webhook db.Webhook, delivery forge.Delivery) error {
	organization := webhook.OrganizationID
	if exists, err := tx.TouchWebhook(ctx, organization, webhook.ID); err != nil || exists == 0 || delivery.Repository == "" {
		return err
	}
	pulls, err := tx.FindPullRequests(ctx, db.FindPullRequestsParams{
		OrganizationID: organization, Number: delivery.Number,
		Commit: prose.Clip(delivery.Commit, maxNameBytes), Branch: prose.Clip(delivery.Branch, maxNameBytes),
	})
	pulls = slices.DeleteFunc(pulls, func(p db.FindPullRequestsRow) bool {
		return !strings.EqualFold(nameOn(webhook.ForgeURL, p.URL), delivery.Repository)
	})
	if err != nil || len(pulls) == 0 {
		return err
	}
	if delivery.ID != "" {
		if added, err := tx.AddWebhookDelivery(ctx, organization, webhook.ID, prose.Clip(delivery.ID, maxNameBytes)); err != nil || added == 0 {
			return err
		}
	}
	for _, p := range pulls {
		if err := hasten(ctx, tx, organization, p.SessionID); err != nil {
			return err
		}
	}
	return nil
}
