package console

func (c *Console) mountOrgSecrets() {
	c.screen("/organization/secrets", showOrgSecrets, actions{"set": setSecret, "delete": deleteSecret})
}

func showOrgSecrets(v *visit) (view, error) {
	secrets, err := secretsHere(v)
	page, next := pageOf(v, secrets, secretKey)
	return orgConnectionView(v, "secrets", orgSecretsTab(v, page, next)), err
}
