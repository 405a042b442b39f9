package console

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/devboxes/devboxes/internal/mask"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (c *Console) mountOrgSecrets() {
	c.screen("/organization/secrets", showOrgSecrets, actions{"set": orgSetSecret, "delete": orgDeleteSecret})
}

func showOrgSecrets(v *visit) (view, error) {
	res, err := v.Secrets.ListSecrets(v.ctx, &v1.ListSecretsRequest{})
	shared := slices.DeleteFunc(res.GetSecrets(), func(s *v1.Secret) bool { return s.GetProject() != "" })
	return orgConnectionView(v, "secrets", orgSecretsTab(v, shared)), err
}

func orgSecretUse(s *v1.Secret) string {
	switch {
	case s.GetPullUser() != "":
		return "Pulls images from " + s.GetHost() + " as " + s.GetPullUser()
	case s.GetWrites():
		return "Goes only to " + s.GetHost()
	case s.GetHost() != "":
		return "Goes only to " + s.GetHost() + ", in reads"
	}
	return "Sandboxes can read it"
}

func orgSetSecret(v *visit, f *form) (outcome, error) {
	_, err := v.Secrets.SetSecret(v.ctx, &v1.SetSecretRequest{
		Name: f.text("name"), Value: strings.TrimSuffix(f.whole("value"), "\n"), Host: f.text("host"), Writes: f.on("writes"), PullUser: f.text("pull_user"),
	})
	if utf8.RuneCountInString(f.text("value")) < mask.MinLength {
		return said("Saved %s. It has fewer than %d characters, so it is not masked in logs or kept out of commits.", f.text("name"), mask.MinLength), err
	}
	return said("Saved %s.", f.text("name")), err
}

func orgDeleteSecret(v *visit, f *form) (outcome, error) {
	_, err := v.Secrets.DeleteSecret(v.ctx, &v1.DeleteSecretRequest{Name: f.row()})
	return said("Deleted %s.", f.row()), err
}
