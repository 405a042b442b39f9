package forgetest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"

	"github.com/google/uuid"
)

type eventKind int

const (
	changed eventKind = iota
	commented
	reviewed
	checked
)

type event struct {
	kind   eventKind
	repo   *repository
	pull   PullRequest // unless it is checked
	commit string      // if it is
}

type webhook struct{ url, secret string }

// CreateWebhook has url told of each comment, review, check, edit and merge that a test makes in a
// repository, before that call returns. The payloads have only the fields that say what it was on.
func (h *Host) CreateWebhook(name, url, secret string) {
	h.t.Helper()
	repo := h.repository(name)
	h.mu.Lock()
	defer h.mu.Unlock()
	repo.webhooks = append(repo.webhooks, webhook{url, secret})
}

// deliver tries once and minds no failure, as the forges do.
func (h *Host) deliver(e event) {
	h.mu.Lock()
	webhooks := e.repo.webhooks
	h.mu.Unlock()
	for _, hook := range webhooks {
		header, body := h.payload(e, hook.secret)
		request, err := http.NewRequestWithContext(h.t.Context(), http.MethodPost, hook.url, bytes.NewReader(body))
		if err != nil {
			h.t.Error(err)
			return
		}
		request.Header = header
		request.Header.Set("Content-Type", "application/json")
		if response, err := http.DefaultClient.Do(request); err == nil {
			response.Body.Close()
		}
	}
}

func (g *GitHub) webhook(e event, secret string) (http.Header, []byte) {
	kind, payload := "pull_request", object{"repository": object{"full_name": g.User + "/" + e.repo.name}}
	switch e.kind {
	case checked:
		kind, payload["sha"] = "status", e.commit
	case commented:
		kind, payload["issue"] = "issue_comment", object{"number": e.pull.Number, "pull_request": object{"html_url": e.pull.URL}}
	case reviewed:
		kind = "pull_request_review"
		fallthrough
	case changed:
		payload["pull_request"] = object{"number": e.pull.Number, "head": object{"ref": e.pull.Head, "sha": e.pull.Commit}}
	}
	body, _ := json.Marshal(payload) // strings and numbers
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return http.Header{
		"X-Github-Event": {kind}, "X-Github-Delivery": {uuid.NewString()}, "X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
	}, body
}
