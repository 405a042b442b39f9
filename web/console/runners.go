package console

func (c *Console) mountRunners() {}
