package devboxesv1

import "fmt"

// Address is the visit's host as project.allow takes it: with its port, unless that goes without saying.
func (v *HostVisit) Address() string {
	switch v.GetPort() {
	case 0, 80, 443:
		return v.GetHost()
	}
	return fmt.Sprintf("%s:%d", v.GetHost(), v.GetPort())
}
