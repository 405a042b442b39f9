// Package keyfile reads private keys as people save and paste them. Its errors never repeat a key.
package keyfile

import (
	"crypto"
	"crypto/rsa"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

var (
	armored = regexp.MustCompile(`(?s)-----BEGIN ([A-Z ]*PRIVATE KEY)-----(.*?)-----END `)
	// A key that has been through an environment file or a form has other line breaks, or none.
	breaks = regexp.MustCompile(`\s|\\[nr]`)

	errNoKey     = errors.New("it is not a private key: give the whole file, from its -----BEGIN line to its -----END line, and not the public half")
	errDamaged   = errors.New("it is damaged, or needs a security device: copy the file again, or make another key")
	errEncrypted = errors.New("it has a passphrase: remove that from a copy with `ssh-keygen -p -N '' -f FILE`")
)

// RSA reads a key in PKCS #1 or PKCS #8.
func RSA(text string) (*rsa.PrivateKey, error) {
	key, err := parse(text)
	if err != nil {
		return nil, err
	}
	if key, ok := key.(*rsa.PrivateKey); ok {
		return key, nil
	}
	return nil, errors.New("it is not an RSA key")
}

// Signer reads a key that ssh-keygen made.
func Signer(text string) (ssh.Signer, error) {
	key, err := parse(text)
	if err != nil {
		return nil, err
	}
	return ssh.NewSignerFromKey(key)
}

func parse(text string) (crypto.PrivateKey, error) {
	parts := armored.FindStringSubmatch(text)
	if parts == nil {
		return nil, errNoKey
	}
	if strings.HasPrefix(parts[1], "ENCRYPTED") || strings.Contains(parts[2], "Proc-Type:") {
		return nil, errEncrypted
	}
	der, err := base64.StdEncoding.DecodeString(breaks.ReplaceAllString(parts[2], ""))
	if err != nil {
		return nil, errDamaged
	}
	key, err := ssh.ParseRawPrivateKey(pem.EncodeToMemory(&pem.Block{Type: parts[1], Bytes: der}))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errEncrypted
	} else if err != nil {
		return nil, errDamaged
	}
	return key, nil
}
