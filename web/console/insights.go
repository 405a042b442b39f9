package console

func (c *Console) mountInsights() {}
