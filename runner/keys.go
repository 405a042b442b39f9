package runner

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/hosts"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// Key is a credential that only this machine holds. It is bound to a URL, so that the control
// plane, which names the endpoints, cannot have it sent anywhere else.
type Key struct {
	URL   *url.URL
	Value string
}

// covers reports whether an endpoint is at the Key's URL or under it. One host may serve many accounts.
func (k Key) covers(endpoint string) bool {
	at, err := url.Parse(endpoint)
	return err == nil && at.Scheme == k.URL.Scheme && at.Host == k.URL.Host &&
		strings.HasPrefix(path.Clean("/"+at.Path)+"/", k.URL.Path+"/")
}

// Secret is a secret with a host that only this machine holds. It goes only in GET and HEAD requests.
type Secret struct {
	Name string
	// Host is HOST[:PORT], after https:// if the value may travel only over TLS.
	Host  string
	Value string
}

// allowedBy reports whether a Run may reach the Secret's host anyway.
func (s Secret) allowedBy(a *runnerv1.Assignment) bool {
	own, err := hosts.Parse(s.Host)
	return err == nil && slices.ContainsFunc(a.GetWorkspace().GetAllowedHosts(), func(text string) bool {
		allowed, err := hosts.Parse(text)
		return err == nil && allowed.Matches(own.Host(), own.Ports()[0])
	})
}

// lendKeys puts the machine's own keys into an Assignment, which masks them like any other.
func (c Config) lendKeys(a *runnerv1.Assignment) {
	for _, key := range c.ModelKeys {
		for _, model := range a.GetModels() {
			if key.covers(model.GetProvider().GetUrl()) {
				model.Key = key.Value
			}
		}
	}
	for _, key := range c.GitTokens {
		readable := slices.Clone(a.GetWorkspace().GetReadableRepositories())
		for _, remote := range a.GetRemotes() {
			if readable = append(readable, remote.GetRepository().GetUrl()); within(remote.GetRepository().GetUrl(), key.URL) {
				remote.Token, remote.IssuesTokens = key.Value, false
			}
		}
		readable = slices.DeleteFunc(readable, func(repository string) bool { return !within(repository, key.URL) })
		if len(readable) > 0 {
			a.Forges = slices.Insert(a.Forges, 0, key.access(a.GetForges(), readable)) // the first that fits is used
		}
	}
	for _, remote := range a.GetRemotes() {
		remote.SigningKey = cmp.Or(c.SigningKey, remote.GetSigningKey())
	}
	for _, secret := range c.Secrets {
		if secret.allowedBy(a) {
			a.Credentials = slices.DeleteFunc(a.Credentials, func(c *runnerv1.Credential) bool { return c.GetSecret().GetName() == secret.Name })
			a.Credentials = append(a.Credentials, &runnerv1.Credential{Secret: &runnerv1.Secret{Name: secret.Name, Value: secret.Value}, Host: secret.Host})
		}
	}
}

// access lets sandboxes and submodules read repositories with the Key, at the forge that it is for.
func (k Key) access(forges []*runnerv1.ForgeAccess, repositories []string) *runnerv1.ForgeAccess {
	own := &runnerv1.ForgeAccess{Url: k.URL.Scheme + "://" + k.URL.Host, Token: k.Value, Repositories: repositories}
	for _, forge := range forges {
		if at, err := url.Parse(forge.GetUrl()); err == nil && (Key{URL: at}).covers(k.URL.String()) {
			own.Url, own.Username = forge.GetUrl(), forge.GetUsername()
		}
	}
	return own
}
