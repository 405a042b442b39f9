package console

func (c *Console) mountStart() {}
