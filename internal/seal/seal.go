package seal

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"

	"golang.org/x/crypto/chacha20"
	"golang.org/x/crypto/chacha20poly1305"
)

// A sealed value's first byte is its format. The cipher is XChaCha20-Poly1305, whose nonces are
// long enough to be random however much is sealed.
const (
	// FirstFormat is followed by the nonce and the ciphertext, with the place as associated data.
	// It is only read.
	FirstFormat = 1
	// placed is followed by the key's id, the place's digest, the nonce and the ciphertext. All before
	// the nonce is associated data, so a value can be resealed by someone who does not know its place.
	placed = 2
	// wrapped is laid out as placed, with no place. It holds a value of the first format: see wrap.
	wrapped = 3
)

const (
	// IDStart is where the key's id begins, in every format but the first.
	IDStart = 1
	// IDEnd is where it ends.
	IDEnd = IDStart + idSize
	// HeaderSize takes in the nonce, so no two sealed values have the same header.
	HeaderSize = nonceStart + nonceSize

	nonceStart = IDEnd + sha256.Size
	nonceSize  = chacha20poly1305.NonceSizeX
	// XChaCha20 derives a key for each value from this much of its nonce.
	derivingSize = 16
)

// ErrWrongKey means that a value was sealed with another key or for another place, or was altered.
var ErrWrongKey = errors.New("the encryption key does not open this data")

// Seal encrypts a value for one place, such as a row. It opens only for that same place, so a
// value copied to another tenant's row is useless.
func (k Key) Seal(value []byte, place string) []byte {
	return k.seal(placed, sha256.Sum256([]byte(place)), value)
}

// Open decrypts what Seal or Reseal returned.
func (k Key) Open(sealed []byte, place string) ([]byte, error) {
	if isFirstFormat(sealed) {
		return unwrap(k.wrap(sealed), place)
	}
	digest, value, err := k.open(sealed)
	switch {
	case err != nil:
		return nil, err
	case sealed[0] == wrapped:
		return unwrap(value, place)
	case digest != sha256.Sum256([]byte(place)):
		return nil, ErrWrongKey
	}
	return value, nil
}

// Reseal returns a value that opens in the same place, with the first key and no other.
func (k Key) Reseal(sealed []byte) ([]byte, error) {
	if isFirstFormat(sealed) {
		return k.seal(wrapped, [sha256.Size]byte{}, k.wrap(sealed)), nil
	}
	digest, value, err := k.open(sealed)
	if err != nil {
		return nil, err
	}
	return k.seal(sealed[0], digest, value), nil
}

func (k Key) seal(format byte, place [sha256.Size]byte, value []byte) []byte {
	secret := k.all()[0]
	associated := slices.Concat([]byte{format}, idOf(secret), place[:])
	header := make([]byte, HeaderSize, HeaderSize+len(value)+chacha20poly1305.Overhead)
	rand.Read(header[copy(header, associated):])
	return must(chacha20poly1305.NewX(secret)).Seal(header, header[nonceStart:], value, associated)
}

func (k Key) open(sealed []byte) (place [sha256.Size]byte, value []byte, err error) {
	if len(sealed) < HeaderSize || sealed[0] != placed && sealed[0] != wrapped {
		return place, nil, ErrWrongKey
	}
	secret := k.find(sealed[IDStart:IDEnd])
	if secret == nil {
		return place, nil, ErrWrongKey
	}
	value, err = must(chacha20poly1305.NewX(secret)).Open(nil, sealed[nonceStart:HeaderSize], sealed[HeaderSize:], sealed[:nonceStart])
	if err != nil {
		return place, nil, ErrWrongKey
	}
	return [sha256.Size]byte(sealed[IDEnd:nonceStart]), value, nil
}

func isFirstFormat(sealed []byte) bool { return len(sealed) > nonceSize && sealed[0] == FirstFormat }

// wrap makes a value of the first format independent of the keys. Without its place it can be
// neither opened nor matched to a key, so it is kept whole, after a count and what XChaCha20
// derives for it from each key. Those open this one value, and tell nothing of the keys.
func (k Key) wrap(sealed []byte) []byte {
	secrets := k.all()
	wrapping := []byte{byte(len(secrets))}
	for _, secret := range secrets {
		wrapping = append(wrapping, must(chacha20.HChaCha20(secret, sealed[1:1+derivingSize]))...)
	}
	return append(wrapping, sealed...)
}

func unwrap(wrapping []byte, place string) ([]byte, error) {
	end := 1 + int(wrapping[0])*keySize
	derived, sealed := wrapping[1:end], wrapping[end:]
	nonce := append(make([]byte, 4, chacha20poly1305.NonceSize), sealed[1+derivingSize:1+nonceSize]...)
	for secret := range slices.Chunk(derived, keySize) {
		if value, err := must(chacha20poly1305.New(secret)).Open(nil, nonce, sealed[1+nonceSize:], []byte(place)); err == nil {
			return value, nil
		}
	}
	return nil, ErrWrongKey
}

// must is for what fails only on a key of another length.
func must[T any](made T, err error) T {
	if err != nil {
		panic(err)
	}
	return made
}
