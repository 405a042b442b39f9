package access

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/devboxes/devboxes/db"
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
}

// Organizations serves OrganizationService, and the operator's commands that come before any token.
type Organizations struct {
	Store  *db.Store
	Signer *Signer
}

// GetOrganization implements organization.get.
func (*Organizations) GetOrganization(ctx context.Context, _ *v1.GetOrganizationRequest) (*v1.GetOrganizationResponse, error) {
	caller := From(ctx)
	return &v1.GetOrganizationResponse{
		Organization: &v1.Organization{Name: caller.organizationName},
		Person:       caller.Name,
		Role:         caller.role,
		Version:      version.String(),
	}, nil
}

// Create makes an Organization and returns its owner's token.
func (o *Organizations) Create(ctx context.Context, f Founding) (string, error) {
	if !organizationName.MatchString(f.Name) {
		return "", errors.New("an Organization's name must be 1 to 40 letters, digits, dots, dashes or underscores, starting with a letter or digit")
	}
	owner := strings.TrimSpace(f.Owner)
	if owner == "" {
		owner = "owner"
	}
	if len(owner) > maxPersonName || !utf8.ValidString(owner) || strings.ContainsFunc(owner, unicode.IsControl) {
		return "", fmt.Errorf("an owner's name must be one line of text, of at most %d bytes", maxPersonName)
	}
	err := o.Store.InTx(ctx, func(tx db.Tx) error {
		id, err := tx.CreateOrganization(ctx, f.Name)
		if db.Missing(err) {
			return ErrExists
		} else if err != nil {
			return err
		}
		return tx.CreateOwner(ctx, id, owner, f.Local)
	})
	if err != nil {
		return "", err
	}
	return o.OwnerToken(ctx, f.Name)
}

// OwnerToken returns a new token for an Organization's first owner.
func (o *Organizations) OwnerToken(ctx context.Context, organization string) (string, error) {
	id, err := o.Store.CreateOwnerToken(ctx, organization)
	if db.Missing(err) {
		return "", fmt.Errorf("no Organization is named %q", organization)
	} else if err != nil {
		return "", err
	}
	return o.Signer.sign(personAudience, id)
}
