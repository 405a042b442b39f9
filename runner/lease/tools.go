package lease

import (
	"context"
	"time"

	"github.com/devboxes/devboxes/internal/toolserver"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// longestRun is the most time that a Project can give one.
const longestRun = 7 * 24 * time.Hour

// Credential asks for a tool server's credential, which is masked from then on. None is kept for
// the next call, so a server that is deleted or replaced is so at once.
func (l *Lease) Credential(ctx context.Context, server *runnerv1.ToolServer, refused string) (toolserver.Credential, error) {
	res, err := call(ctx, l, callLimit, l.client.IssueCredential, &runnerv1.IssueCredentialRequest{
		Lease: l.GetLease(), Server: server.GetName(), Url: server.GetUrl(), Refused: refused,
	})
	credential := toolserver.Credential{Header: res.GetHeader(), Value: res.GetValue()}
	for _, secret := range credential.Secrets() {
		if use := "tool " + secret; l.tokens.get(use).value != secret {
			l.tokens.keep(use, secret, time.Now(), longestRun)
		}
	}
	return credential, err
}

// Hide masks the tokens and credentials that the Run has been issued.
func (l *Lease) Hide(text string) string { return l.tokens.masker.Load().String(text) }
