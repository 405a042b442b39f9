package console

import (
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/devboxes/devboxes/internal/cli/human"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func showOrgAudit(v *visit) (view, error) {
	request := &v1.ListAuditEntriesRequest{Actor: v.param("actor"), Operation: v.param("operation"), Refused: v.param("result") == "refused", PageToken: v.param("page")}
	if since := v.param("since"); since != "" {
		day, err := time.Parse(time.DateOnly, since)
		if err != nil {
			return view{}, wrong("since", errors.New("give the first day as YYYY-MM-DD"))
		}
		request.Since = timestamppb.New(day)
	}
	res, err := v.Audit.ListAuditEntries(v.ctx, request)
	return orgView(v, "audit", orgAuditTab(v, res)), err
}

func orgAuditTarget(entry *v1.AuditEntry) string {
	var facts []string
	for _, name := range slices.Sorted(maps.Keys(entry.GetTarget())) {
		facts = append(facts, name+": "+entry.GetTarget()[name])
	}
	return human.Join(facts...)
}

func orgAuditWay(entry *v1.AuditEntry) string {
	if entry.GetToken() != "" {
		return human.Join("token "+entry.GetToken(), entry.GetChannel(), entry.GetAddress())
	}
	return human.Join(entry.GetChannel(), entry.GetAddress())
}
