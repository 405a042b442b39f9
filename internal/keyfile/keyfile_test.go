package keyfile_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/devboxes/devboxes/internal/keyfile"
)

func armor(block *pem.Block) string { return string(pem.EncodeToMemory(block)) }

func TestAKeyIsReadHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	openSSH, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	for _, block := range []*pem.Block{{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}, {Type: "PRIVATE KEY", Bytes: pkcs8}, openSSH} {
		clean := armor(block)
		windows := strings.ReplaceAll(clean, "\n", "\r\n")
		for name, text := range map[string]string{
			"clean":       clean,
			"Windows":     "\ufeff" + windows,
			"environment": "APP_KEY=" + strconv.Quote(windows),
			"one line":    strings.ReplaceAll(clean, "\n", " "),
			"indented":    "\n\nkey: |\n  " + strings.ReplaceAll(clean, "\n", "\n  "),
		} {
			got, err := keyfile.RSA(text)
			require.NoError(t, err, "%s, %s", block.Type, name)
			assert.True(t, key.Equal(got), "%s, %s", block.Type, name)
		}
	}
}

func TestWhatIsWrongWithAKeyIsNamed(t *testing.T) {
	t.Parallel()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	open, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("passphrase"))
	require.NoError(t, err)
	signer, err := keyfile.Signer(armor(open))
	require.NoError(t, err)

	for text, words := range map[string]string{
		"": "not a private key",
		string(ssh.MarshalAuthorizedKey(signer.PublicKey())): "public half",
		armor(open)[:200]: "whole file",
		armor(&pem.Block{Type: open.Type, Bytes: open.Bytes[:100]}): "damaged",
		strings.Replace(armor(open), "b3", "b…", 1):                 "damaged",
		armor(locked): "passphrase",
		armor(&pem.Block{Type: "ENCRYPTED PRIVATE KEY"}):                                                   "passphrase",
		armor(&pem.Block{Type: "RSA PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED"}}): "passphrase",
	} {
		_, err := keyfile.Signer(text)
		assert.ErrorContains(t, err, words, text)
	}
	_, err = keyfile.RSA(armor(open))
	assert.ErrorContains(t, err, "not an RSA key")
}
