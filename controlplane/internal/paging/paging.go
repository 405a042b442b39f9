// Package paging cuts long lists into pages. A page token holds a place in the order and not a row,
// so it outlasts the row's deletion. It is sealed, since positions would tell how busy other
// Organizations are.
package paging

import (
	"cmp"
	"encoding/base64"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/internal/seal"
)

const defaultSize = 50

// Request is a list operation's.
type Request interface {
	GetPageSize() int32
	GetPageToken() string
}

// List is one operation's rows in one Organization. Cursor is a place in their order.
type List[Row, Cursor any] struct {
	Key          seal.Key
	Operation    string
	Organization uuid.UUID
	// First is the place before every row.
	First Cursor
	At    func(Row) Cursor
	Read  func(after Cursor, most int32) ([]Row, error)
}

// Page returns the rows that a request asks for, and the token of the next page if there is one.
func (l List[Row, Cursor]) Page(req Request) (rows []Row, next string, err error) {
	place, after := "page of "+l.Operation+" in "+l.Organization.String(), l.First
	if req.GetPageToken() != "" {
		sealed, _ := base64.RawURLEncoding.DecodeString(req.GetPageToken()) // what is cut short does not open
		if plain, err := l.Key.Open(sealed, place); err != nil || json.Unmarshal(plain, &after) != nil {
			return nil, "", refuse.Invalid("page_token is not one that %s returned", l.Operation)
		}
	}
	size := cmp.Or(req.GetPageSize(), defaultSize)
	if rows, err = l.Read(after, size+1); err != nil || len(rows) <= int(size) {
		return rows, "", err
	}
	plain, err := json.Marshal(l.At(rows[size-1]))
	return rows[:size], base64.RawURLEncoding.EncodeToString(l.Key.Seal(plain, place)), err
}
