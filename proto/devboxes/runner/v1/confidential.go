// Package runnerv1 is the runner protocol's messages, as the .proto files beside it define them.
package runnerv1

import "strings"

// Confidential lists every value that must be masked, also those that never enter a sandbox.
func (a *Assignment) Confidential() []string {
	var values []string
	for _, secret := range a.GetSecrets() {
		values = append(values, secret.GetValue())
	}
	for _, credential := range a.GetCredentials() {
		values = append(values, credential.GetSecret().GetValue())
	}
	for _, model := range a.GetModels() {
		values = append(values, model.GetKey())
	}
	for _, remote := range a.GetRemotes() {
		values = append(values, remote.GetToken())
		// All keys of a type begin with the same two lines, so a repository's test keys do too.
		if lines := strings.SplitN(remote.GetSigningKey(), "\n", 3); len(lines) == 3 {
			values = append(values, lines[2])
		}
	}
	for _, forge := range a.GetForges() {
		values = append(values, forge.GetToken())
	}
	for _, login := range a.GetLogins() {
		values = append(values, login.GetPassword())
	}
	return values
}
