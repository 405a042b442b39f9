package runner

import (
	"net/url"
	"path"
	"strings"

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
		for _, remote := range a.GetRemotes() {
			if within(remote.GetRepository().GetUrl(), key.URL) {
				remote.Token = key.Value
			}
		}
	}
}
