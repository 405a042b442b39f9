package controlplane_test

import (
	"testing"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Forges that nothing ever calls, with and without a webhook.
const hookedForge, unhookedForge = "hooked." + mark + ".example.com", "unhooked." + mark + ".example.com"

func (f furnished) furnishReview(t *testing.T) {
	t.Helper()
	for _, url := range []string{hookedForge, unhookedForge} {
		call(t, f.owner.AddForge, &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GITEA, Url: url}, Token: hidden + "token"})
	}
	call(t, f.owner.CreateWebhook, &v1.CreateWebhookRequest{Url: hookedForge})
	call(t, f.owner.AddTrust, &v1.AddTrustRequest{Project: mark, Entries: []string{mark}})
}

func reviewCases(lease *runnerv1.Lease) map[string]operationCase {
	return map[string]operationCase{
		"session.merge": {member, absent, &v1.MergeSessionRequest{Key: firstKey}},

		"trust.add":    {admin, absent, &v1.AddTrustRequest{Project: mark, Entries: []string{"reviewer"}}},
		"trust.remove": {admin, absent, &v1.RemoveTrustRequest{Project: mark, Entries: []string{mark}}},
		"trust.list":   {viewer, absent, &v1.ListTrustRequest{Project: mark}},
		"account.set":  {member, absent, &v1.SetAccountRequest{Account: &v1.Account{Url: hookedForge, Name: "requester"}}},
		"account.get":  {member, absent, &v1.GetAccountRequest{Project: mark}},

		"webhook.create": {admin, absent, &v1.CreateWebhookRequest{Url: unhookedForge}},
		"webhook.list":   {admin, allowed, &v1.ListWebhooksRequest{}},
		"webhook.delete": {admin, absent, &v1.DeleteWebhookRequest{Url: hookedForge}},

		"dispatch.review":  {runnersOnly, notHeld, &runnerv1.SubmitReviewRequest{Lease: lease, Id: "one", Repository: "api", Commit: someCommit}},
		"dispatch.answer":  {runnersOnly, notHeld, &runnerv1.SubmitAnswersRequest{Lease: lease}},
		"dispatch.comment": {runnersOnly, notHeld, &runnerv1.SubmitCommentRequest{Lease: lease, Id: "one", Text: "A note"}},
	}
}
