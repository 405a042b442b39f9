// Package secret keeps the values that sandboxes get as environment variables, encrypted.
package secret

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/controlplane/project"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/mask"
	"github.com/devboxes/devboxes/internal/seal"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// maxEnvironment keeps a Project's secrets well inside what Linux lets a program start with.
const maxEnvironment = 512 << 10

// Service serves SecretService.
type Service struct {
	Store *db.Store
	Key   seal.Key
}

// SetSecret implements secret.set.
func (s *Service) SetSecret(ctx context.Context, req *v1.SetSecretRequest) (*v1.SetSecretResponse, error) {
	if strings.ContainsRune(req.GetValue(), 0) {
		return nil, refuse.Invalid("an environment variable cannot hold a NUL character; encode the value, with base64 for example")
	}
	organization := access.From(ctx).Organization
	req.PullUser = strings.TrimSpace(req.GetPullUser())
	host, err := hostOf(access.From(ctx), req)
	if err != nil {
		return nil, err
	}
	scope, err := s.scope(ctx, organization, req.GetProject())
	if err != nil {
		return nil, err
	}
	updated, err := s.Store.SetSecret(ctx, db.SetSecretParams{
		OrganizationID: organization, ProjectID: scope, Name: req.GetName(), Host: host, Writes: req.GetWrites(), PullUser: req.GetPullUser(),
		SealedValue: s.Key.Seal([]byte(req.GetValue()), place(organization, scope, req.GetName(), host, req.GetPullUser())),
	})
	return &v1.SetSecretResponse{
		Secret: &v1.Secret{
			Name: req.GetName(), Project: strings.ToLower(req.GetProject()), Host: host, Writes: req.GetWrites(), PullUser: req.GetPullUser(),
			UpdateTime: timestamppb.New(updated),
		},
	}, err
}

// ListSecrets implements secret.list.
func (s *Service) ListSecrets(ctx context.Context, _ *v1.ListSecretsRequest) (*v1.ListSecretsResponse, error) {
	rows, err := s.Store.ListSecrets(ctx, access.From(ctx).Organization)
	res := &v1.ListSecretsResponse{}
	for _, row := range rows {
		res.Secrets = append(res.Secrets, &v1.Secret{
			Name: row.Name, Project: row.Project, Host: row.Host, Writes: row.Writes, PullUser: row.PullUser, UpdateTime: timestamppb.New(row.UpdatedAt),
		})
	}
	return res, err
}

// DeleteSecret implements secret.delete.
func (s *Service) DeleteSecret(ctx context.Context, req *v1.DeleteSecretRequest) (*v1.DeleteSecretResponse, error) {
	organization := access.From(ctx).Organization
	scope, err := s.scope(ctx, organization, req.GetProject())
	if err != nil {
		return nil, err
	}
	deleted, err := s.Store.DeleteSecret(ctx, organization, scope, req.GetName())
	if err == nil && deleted == 0 {
		err = refuse.NotFound("no secret is named %q there; `devboxes secret list` shows them, with their Projects", req.GetName())
	}
	return &v1.DeleteSecretResponse{}, err
}

// Equip decrypts a Project's secrets, for the Runner that holds one of its Runs.
func (s *Service) Equip(ctx context.Context, q *db.Queries, organization, projectID uuid.UUID, a *runnerv1.Assignment) error {
	rows, err := q.ListProjectSecrets(ctx, organization, projectID)
	if err != nil {
		return err
	}
	size := 0
	for _, row := range rows {
		value, err := s.Key.Open(row.SealedValue, place(organization, row.ProjectID, row.Name, row.Host, row.PullUser))
		if err != nil {
			return refuse.NotReady("the secret %s cannot be decrypted; set it again with `devboxes secret set %[1]s`", row.Name)
		}
		if size += len(row.Name) + len(value); size > maxEnvironment {
			return refuse.TooMuch("the Project's secrets come to more than %d KiB; delete some with `devboxes secret delete`", maxEnvironment>>10)
		}
		secret := &runnerv1.Secret{Name: row.Name, Value: string(value)}
		login := &runnerv1.RegistryLogin{Registry: row.Host, Username: row.PullUser, Password: string(value)}
		switch {
		case row.PullUser != "" && row.ProjectID.Valid: // a Runner takes the first that fits
			a.Logins = slices.Insert(a.Logins, 0, login)
		case row.PullUser != "":
			a.Logins = append(a.Logins, login)
		case row.Host != "":
			a.Credentials = append(a.Credentials, &runnerv1.Credential{Secret: secret, Host: row.Host, Writes: row.Writes})
		default:
			a.Secrets = append(a.Secrets, secret)
		}
	}
	return nil
}

// Masker hides a Project's secrets.
func (s *Service) Masker(ctx context.Context, q *db.Queries, organization, projectID uuid.UUID) (*mask.Masker, error) {
	a := &runnerv1.Assignment{}
	err := s.Equip(ctx, q, organization, projectID, a)
	return mask.New(a.Confidential()...), err
}

func (s *Service) scope(ctx context.Context, organization uuid.UUID, name string) (uuid.NullUUID, error) {
	if name == "" {
		return uuid.NullUUID{}, nil
	}
	p, err := project.Named(ctx, s.Store.Queries, organization, name)
	return uuid.NullUUID{UUID: p.ID, Valid: true}, err
}

// place includes the host, so that a value opens only for the use that it was bound to.
func place(organization uuid.UUID, scope uuid.NullUUID, name, host, pullUser string) string {
	return strings.TrimSpace(fmt.Sprintf("secret %s %s %s %s %s", organization, scope.UUID, name, host, pullUser))
}
