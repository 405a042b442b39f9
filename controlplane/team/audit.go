package team

import (
	"context"
	"encoding/json"
	"math"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/paging"
	"github.com/devboxes/devboxes/db"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// ListAuditEntries implements audit.list.
func (s *Service) ListAuditEntries(ctx context.Context, req *v1.ListAuditEntriesRequest) (*v1.ListAuditEntriesResponse, error) {
	query := db.ListAuditEntriesParams{
		OrganizationID: access.From(ctx).Organization, Since: req.GetSince().AsTime(), Refused: req.GetRefused(),
		Actor: strings.TrimSpace(req.GetActor()), Operation: strings.TrimSpace(req.GetOperation()),
	}
	rows, next, err := paging.List[db.AuditEntry, int64]{
		Key: s.Key, Operation: "audit.list", Organization: query.OrganizationID, First: math.MaxInt64,
		At: func(row db.AuditEntry) int64 { return row.ID },
		Read: func(after int64, most int32) ([]db.AuditEntry, error) {
			query.Before, query.Most = after, most
			return s.Store.Search.ListAuditEntries(ctx, query)
		},
	}.Page(req)
	res := &v1.ListAuditEntriesResponse{NextPageToken: next}
	for _, row := range rows {
		entry := &v1.AuditEntry{
			Time: timestamppb.New(row.CreatedAt), Actor: row.Actor, Token: row.Token, Channel: row.Channel, Operation: row.Operation, Allowed: row.Allowed,
		}
		if row.PersonID.Valid {
			entry.MemberId = row.PersonID.UUID.String()
		}
		if row.Address.Valid {
			entry.Address = row.Address.IPNet.IP.String()
		}
		if row.Target.Valid {
			if err := json.Unmarshal(row.Target.RawMessage, &entry.Target); err != nil {
				return nil, err
			}
		}
		res.Entries = append(res.Entries, entry)
	}
	return res, err
}
