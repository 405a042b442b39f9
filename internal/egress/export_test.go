package egress

// On returns p on a stand-in for the machine's network.
func (p Policy) On(n network) Policy {
	p.network = n
	return p
}
