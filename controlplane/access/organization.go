package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/operation"
	"github.com/devboxes/devboxes/internal/version"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// ErrExists means that an Organization already has that name.
var ErrExists = errors.New("an Organization of that name already exists")

var organizationName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,39}$`)

const maxPersonName = 200

// Founding is a new Organization and its first owner.
type Founding struct {
	Name string
	// Owner is the owner's name. Default: "owner".
	Owner string
	// Local lets the owner name paths and loopback addresses. Only `up` sets it.
	Local bool
	// Token is the name of the owner's token. Default: a new one.
	Token string
}

// Organizations serves OrganizationService, and the operator's commands that come before any token.
type Organizations struct {
	Store  *db.Store
	Signer *Signer
	Hub    *wake.Hub
}

// GetOrganization implements organization.get.
func (*Organizations) GetOrganization(ctx context.Context, _ *v1.GetOrganizationRequest) (*v1.GetOrganizationResponse, error) {
	caller := From(ctx)
	res := &v1.GetOrganizationResponse{
		Organization: &v1.Organization{Name: caller.OrganizationName},
		Person:       caller.Name, Email: caller.Email, Role: caller.Role, Token: caller.TokenName,
		Version: version.String(),
	}
	for _, op := range operation.All() {
		if caller.Authorize(op) == nil {
			res.Operations = append(res.Operations, op.GetName())
		}
	}
	return res, nil
}

// Found adds an Organization that has no member yet.
func Found(ctx context.Context, tx db.Tx, name string) (uuid.UUID, error) {
	if !organizationName.MatchString(name) {
		return uuid.Nil, errors.New("an Organization's name must be 1 to 40 letters, digits, dots, dashes or underscores, starting with a letter or digit")
	}
	id, err := tx.CreateOrganization(ctx, name)
	if db.Missing(err) {
		err = ErrExists
	}
	return id, err
}

// Create makes an Organization and returns its owner's token.
func (o *Organizations) Create(ctx context.Context, f Founding) (string, error) {
	owner := strings.TrimSpace(f.Owner)
	if owner == "" {
		owner = "owner"
	}
	if len(owner) > maxPersonName || !utf8.ValidString(owner) || strings.ContainsFunc(owner, unicode.IsControl) {
		return "", fmt.Errorf("an owner's name must be one line of text, of at most %d bytes", maxPersonName)
	}
	err := o.Store.InTx(ctx, func(tx db.Tx) error {
		id, err := Found(ctx, tx, f.Name)
		if err != nil {
			return err
		}
		return tx.CreateOwner(ctx, id, owner, f.Local)
	})
	if err != nil {
		return "", err
	}
	return o.OwnerToken(ctx, f.Name, f.Token)
}

// OwnerToken returns the token of that name of an Organization's first owner, making it if need be.
// With no name, it is a new one.
func (o *Organizations) OwnerToken(ctx context.Context, organization, name string) (string, error) {
	id, err := o.Store.CreateOwnerToken(ctx, cmp.Or(name, "owner-"+strings.ToLower(rand.Text()[:8])), organization)
	if db.Missing(err) {
		return "", fmt.Errorf("no Organization is named %q", organization)
	} else if err != nil {
		return "", err
	}
	return o.Signer.Sign(ctx, o.Store.Queries, TokenAudience, id)
}
