package console

func (c *Console) mountOrganization() {}
