package controlplane_test

import (
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func forgeCases(lease *runnerv1.Lease) map[string]operationCase {
	return map[string]operationCase{
		"forge.add":    {admin, allowed, &v1.AddForgeRequest{Forge: &v1.Forge{Kind: v1.ForgeKind_FORGE_KIND_GIT, Url: "new.example.com"}, Token: hidden + "new"}},
		"forge.list":   {viewer, allowed, &v1.ListForgesRequest{}},
		"forge.delete": {admin, absent, &v1.DeleteForgeRequest{Url: mark + ".example.com"}},

		"dispatch.token": {runnersOnly, notHeld, &runnerv1.IssueTokenRequest{Lease: lease, Url: "https://" + mark + ".example.com/acme/api"}},
		"dispatch.relay": {runnersOnly, allowed, &runnerv1.RelayAnswerRequest{Id: lease.GetRunId(), Outcome: &runnerv1.RelayAnswerRequest_Failure{Failure: "down"}}},
	}
}
