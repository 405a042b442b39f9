// Package seal encrypts what the control plane stores and must keep private.
package seal

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	keySize = chacha20poly1305.KeySize
	idSize  = 8
	maxKeys = 10
)

// Key is the operator's encryption key and, while it is being rotated, the others that still open
// values. It seals with the first.
type Key struct {
	// secrets are joined in a string, so that Keys compare with ==.
	secrets string
}

// NewKey returns a random key.
func NewKey() Key {
	secret := make([]byte, keySize)
	rand.Read(secret)
	return Key{string(secret)}
}

// ParseKey reads what Encode wrote. Commas may stand for its line breaks.
func ParseKey(text string) (Key, error) {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\ufeff' || unicode.IsSpace(r) })
	if len(lines) == 0 {
		return Key{}, errors.New("the encryption key is empty; `devboxes server generate-key` makes one")
	}
	if len(lines) > maxKeys {
		return Key{}, fmt.Errorf("give at most %d encryption keys, and nothing else", maxKeys)
	}
	var key Key
	for _, line := range lines {
		secret, err := base64.StdEncoding.DecodeString(line)
		if err != nil || len(secret) != keySize {
			return Key{}, errors.New("the encryption key must be 32 bytes in base64, and several go one to a line; `devboxes server generate-key` makes one")
		}
		key = key.With(Key{string(secret)})
	}
	return key, nil
}

// Encode returns the keys as text, one to a line.
func (k Key) Encode() string {
	var lines []string
	for _, secret := range k.all() {
		lines = append(lines, base64.StdEncoding.EncodeToString(secret))
	}
	return strings.Join(lines, "\n")
}

// With returns a Key that seals as k does, and also opens what others sealed.
func (k Key) With(others Key) Key {
	for _, secret := range others.all() {
		if k.find(idOf(secret)) == nil {
			k.secrets += string(secret)
		}
	}
	return k
}

// First returns the key that seals, alone.
func (k Key) First() Key { return Key{k.secrets[:keySize]} }

// IDs name the keys, in order, and tell nothing of them.
func (k Key) IDs() (ids [][]byte) {
	for _, secret := range k.all() {
		ids = append(ids, idOf(secret))
	}
	return ids
}

func (k Key) all() [][]byte { return slices.Collect(slices.Chunk([]byte(k.secrets), keySize)) }

// find returns the secret with that id, or nil.
func (k Key) find(id []byte) []byte {
	for _, secret := range k.all() {
		if slices.Equal(idOf(secret), id) {
			return secret
		}
	}
	return nil
}

func idOf(secret []byte) []byte {
	digest := sha256.Sum256(append([]byte("devboxes key id "), secret...))
	return digest[:idSize]
}
