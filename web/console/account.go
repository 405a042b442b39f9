package console

const accountPath = "/account"

func (c *Console) mountAccount() {}
