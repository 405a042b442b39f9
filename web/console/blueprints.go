package console

func (c *Console) mountBlueprints() {}
