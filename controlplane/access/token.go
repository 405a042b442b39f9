package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"

	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/seal"
)

// tokenPrefix lets secret scanners spot a token.
const tokenPrefix = "dvb_"

// A token's audience says which table its id is in.
const (
	personAudience = "person"
	runnerAudience = "runner"
)

// Signer makes and checks tokens. A token only names a row, which is read on every call, so
// deleting the row revokes it at once.
type Signer struct {
	secrets map[string][]byte // by key id
	newest  string
}

// NewSigner loads the signing keys, making the first if there is none.
func NewSigner(ctx context.Context, store *db.Store, key seal.Key) (*Signer, error) {
	place := func(id string) string { return "signing key " + id }
	first := make([]byte, 32)
	rand.Read(first)
	if err := store.AddFirstSigningKey(ctx, key.Seal(first, place("1"))); err != nil {
		return nil, err
	}
	rows, err := store.ListSigningKeys(ctx)
	if err != nil {
		return nil, err
	}
	s := &Signer{secrets: map[string][]byte{}}
	for _, row := range rows {
		s.newest = strconv.Itoa(int(row.ID))
		if s.secrets[s.newest], err = key.Open(row.SealedSecret, place(s.newest)); err != nil {
			return nil, fmt.Errorf("%w: use the key that this database was first started with", err)
		}
	}
	return s, nil
}

// RunnerToken returns the credential of a Runner.
func (s *Signer) RunnerToken(runner uuid.UUID) (string, error) { return s.sign(runnerAudience, runner) }

func (s *Signer) sign(audience string, id uuid.UUID) (string, error) {
	token := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{
		ID:       id.String(),
		Audience: jwt.ClaimStrings{audience},
		IssuedAt: jwt.NewNumericDate(time.Now()),
	})
	token.Header["kid"] = s.newest
	signed, err := token.SignedString(s.secrets[s.newest])
	return tokenPrefix + signed, err
}

func (s *Signer) verify(token string) (audience string, id uuid.UUID, err error) {
	var claims jwt.RegisteredClaims
	_, err = jwt.ParseWithClaims(strings.TrimPrefix(token, tokenPrefix), &claims, func(t *jwt.Token) (any, error) {
		kid, _ := t.Header["kid"].(string)
		if secret, ok := s.secrets[kid]; ok {
			return secret, nil
		}
		return nil, errors.New("unknown signing key")
	}, jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithAudience(personAudience, runnerAudience))
	if err != nil {
		return "", uuid.Nil, err
	}
	id, err = uuid.Parse(claims.ID)
	return claims.Audience[0], id, err
}
