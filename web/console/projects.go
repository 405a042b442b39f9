package console

func (c *Console) mountProjects() {}
