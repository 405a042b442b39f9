package repo

import (
	"context"
	"fmt"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// signatureNamespace is what git gives ssh-keygen, so that a signature is good for nothing else.
const signatureNamespace = "git"

// commitObject is the text of a commit, less the headers that a copy of it should not have.
type commitObject struct {
	tree                        string
	parents                     []string
	author, committer, encoding string
	signature                   string // armored, with no last newline
	message                     string
}

func parseCommit(text string) (c commitObject) {
	headers, message, _ := strings.Cut(text, "\n\n")
	c.message = message
	// A header goes on in lines that start with a space, and git admits none with a NUL.
	for header := range strings.SplitSeq(strings.ReplaceAll(headers, "\n ", "\x00"), "\n") {
		name, value, _ := strings.Cut(header, " ")
		line, _, _ := strings.Cut(value, "\x00")
		switch {
		case name == "tree" && c.tree == "":
			c.tree = line
		case name == "parent" && c.author == "":
			c.parents = append(c.parents, line)
		case name == "author" && c.author == "":
			c.author = line
		case name == "committer" && c.committer == "":
			c.committer = line
		case name == "encoding":
			c.encoding = line
		case name == "gpgsig":
			c.signature = strings.ReplaceAll(value, "\x00", "\n")
		}
	}
	return c
}

func (c commitObject) String() string {
	var text strings.Builder
	header := func(name, value string) {
		if value != "" {
			text.WriteString(name + " " + strings.ReplaceAll(value, "\n", "\n ") + "\n")
		}
	}
	header("tree", c.tree)
	for _, parent := range c.parents {
		header("parent", parent)
	}
	header("author", c.author)
	header("committer", c.committer)
	header("encoding", c.encoding)
	header("gpgsig", c.signature)
	return text.String() + "\n" + c.message
}

// sign leaves alone a commit that has a good signature of the key's. Any other becomes the
// committer's, since a forge checks the key against that address, and keeps its date.
func (c *commitObject) sign(key ssh.Signer, committer Author) error {
	if c.signedBy(key.PublicKey()) {
		return nil
	}
	_, date, _ := strings.Cut(c.committer, ">")
	c.committer, c.signature = fmt.Sprintf("%s <%s>%s", committer.Name, committer.Email, date), ""
	signature, err := sshsig.Sign(strings.NewReader(c.String()), key, sshsig.HashSHA512, signatureNamespace)
	if err != nil {
		return fmt.Errorf("cannot sign a commit: %w", err)
	}
	c.signature = strings.TrimSpace(string(sshsig.Armor(signature)))
	return nil
}

func (c commitObject) signedBy(key ssh.PublicKey) bool {
	signature, err := sshsig.Unarmor([]byte(c.signature))
	c.signature = ""
	return err == nil && sshsig.Verify(strings.NewReader(c.String()), signature, key, sshsig.HashSHA512, signatureNamespace) == nil
}

func (g git) writeCommit(ctx context.Context, c commitObject) (string, error) {
	return g.text(ctx, command("hash-object", "-t", "commit", "-w", "--stdin").input(c.String()))
}
