// Package seal encrypts what the control plane stores and must keep private.
package seal

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"
)

// format is the first byte of a sealed value, so that the cipher or the key can change later.
const format = 1

// ErrWrongKey means that a value was sealed with another key or for another place, or was altered.
var ErrWrongKey = errors.New("the encryption key does not open this data")

// Key is the operator's encryption key.
type Key struct {
	secret [chacha20poly1305.KeySize]byte
}

// NewKey returns a random key.
func NewKey() Key {
	var k Key
	rand.Read(k.secret[:])
	return k
}

// ParseKey reads what Encode wrote.
func ParseKey(text string) (Key, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.Trim(text, "\ufeff \t\r\n"))
	if err != nil || len(raw) != chacha20poly1305.KeySize {
		return Key{}, errors.New("the encryption key must be 32 bytes in base64; `devboxes server generate-key` makes one")
	}
	return Key{secret: [chacha20poly1305.KeySize]byte(raw)}, nil
}

// Encode returns the key as text.
func (k Key) Encode() string { return base64.StdEncoding.EncodeToString(k.secret[:]) }

// Seal encrypts a value for one place, such as a row. It opens only for that same place, so a
// value copied to another tenant's row is useless.
func (k Key) Seal(value []byte, place string) []byte {
	aead := k.aead()
	header := make([]byte, 1+aead.NonceSize(), 1+aead.NonceSize()+len(value)+aead.Overhead())
	header[0] = format
	rand.Read(header[1:])
	return aead.Seal(header, header[1:], value, []byte(place))
}

// Open decrypts what Seal returned.
func (k Key) Open(sealed []byte, place string) ([]byte, error) {
	aead := k.aead()
	body := 1 + aead.NonceSize()
	if len(sealed) < body || sealed[0] != format {
		return nil, ErrWrongKey
	}
	value, err := aead.Open(nil, sealed[1:body], sealed[body:], []byte(place))
	if err != nil {
		return nil, ErrWrongKey
	}
	return value, nil
}

// aead is XChaCha20-Poly1305, whose nonces are long enough to be random however much is sealed.
func (k Key) aead() cipher.AEAD {
	aead, err := chacha20poly1305.NewX(k.secret[:])
	if err != nil {
		panic(err) // only for a key of another length
	}
	return aead
}
