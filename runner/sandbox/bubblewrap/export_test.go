package bubblewrap

// ForgoCgroups makes the driver behave as it does for a user who can have no cgroup.
func (d *Driver) ForgoCgroups() { d.confiner = func() confiner { return guestPatrol{} } }
