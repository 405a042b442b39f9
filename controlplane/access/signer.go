package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"

	"github.com/devboxes/devboxes/controlplane/internal/wake"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/seal"
)

// tokenPrefix lets secret scanners spot a token.
const tokenPrefix = "dvb_"

// Audience says which table a credential's id is in.
type Audience string

// The kinds of credential.
const (
	TokenAudience  Audience = "person"
	RunnerAudience Audience = "runner"
	SignInAudience Audience = "sign-in"
)

// credential is what a genuine token says.
type credential struct {
	audience   Audience
	id         uuid.UUID
	signingKey int32
}

// Signer makes and checks tokens. A token only names a row, which is read on every call, so
// deleting the row revokes it at once.
type Signer struct {
	store *db.Store
	key   seal.Key

	mu sync.Mutex
	// secrets may hold retired keys. The query that reads a token's row also checks for its key.
	secrets map[int32][]byte
}

// NewSigner makes the first signing key if there is none, and checks that the newest opens.
func NewSigner(ctx context.Context, store *db.Store, key seal.Key) (*Signer, error) {
	s := &Signer{store: store, key: key, secrets: map[int32][]byte{}}
	if err := store.AddFirstSigningKey(ctx, s.newSecret(1)); err != nil {
		return nil, err
	}
	_, err := s.open(store.GetNewestSigningKey(ctx))
	return s, err
}

func (s *Signer) newSecret(id int32) (sealed []byte) {
	secret := make([]byte, 32)
	rand.Read(secret)
	return s.key.Seal(secret, keyPlace(id))
}

func keyPlace(id int32) string { return fmt.Sprintf("signing key %d", id) }

// open decrypts the result of a query.
func (s *Signer) open(row db.SigningKey, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	secret, err := s.key.Open(row.SealedSecret, keyPlace(row.ID))
	if err != nil {
		return nil, fmt.Errorf("%w: use the key that this database is encrypted with", err)
	}
	return secret, nil
}

// Rotate has every replica sign with a new key. Retiring the old ones ends all that they signed.
func (s *Signer) Rotate(ctx context.Context, retire bool) error {
	return s.store.InTx(ctx, func(tx db.Tx) error {
		newest, err := tx.GetNewestSigningKey(ctx)
		if err != nil {
			return err
		}
		id := newest.ID + 1
		if err := tx.AddSigningKey(ctx, id, s.newSecret(id)); err != nil || !retire {
			return err
		}
		if err := tx.RetireSigningKeys(ctx, id); err != nil {
			return err
		}
		return wake.EveryonesAccess.Notify(ctx, tx)
	})
}

// Sign returns the credential for a row.
func (s *Signer) Sign(ctx context.Context, q *db.Queries, audience Audience, id uuid.UUID) (string, error) {
	newest, err := q.GetNewestSigningKey(ctx)
	secret, err := s.open(newest, err)
	if err != nil {
		return "", err
	}
	token := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{
		ID:       id.String(),
		Audience: jwt.ClaimStrings{string(audience)},
		IssuedAt: jwt.NewNumericDate(time.Now()),
	})
	token.Header["kid"] = strconv.Itoa(int(newest.ID))
	signed, err := token.SignedString(secret)
	return tokenPrefix + signed, err
}

func (s *Signer) verify(ctx context.Context, token string) (c credential, err error) {
	var claims jwt.RegisteredClaims
	var failure error
	_, err = jwt.ParseWithClaims(strings.TrimPrefix(token, tokenPrefix), &claims, func(t *jwt.Token) (any, error) {
		kid, _ := t.Header["kid"].(string)
		id, err := strconv.ParseInt(kid, 10, 32)
		if err != nil {
			return nil, err
		}
		c.signingKey = int32(id)
		secret, err := s.secret(ctx, c.signingKey)
		if !db.Missing(err) {
			failure = err
		}
		return secret, err
	}, jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}))
	if failure != nil {
		return c, failure
	}
	id, idErr := uuid.Parse(claims.ID)
	if errors.Join(err, idErr) != nil || len(claims.Audience) != 1 {
		return c, errBadToken()
	}
	c.audience, c.id = Audience(claims.Audience[0]), id
	return c, nil
}

// secret asks the database only for a key that this replica has not met.
func (s *Signer) secret(ctx context.Context, id int32) ([]byte, error) {
	s.mu.Lock()
	secret, ok := s.secrets[id]
	s.mu.Unlock()
	if ok {
		return secret, nil
	}
	secret, err := s.open(s.store.GetSigningKey(ctx, id))
	if err == nil {
		s.mu.Lock()
		s.secrets[id] = secret
		s.mu.Unlock()
	}
	return secret, err
}
