// Package access is the one layer that every operation passes: it authenticates, authorizes,
// validates and audits, and decides which errors a caller may read.
package access

import (
	"context"
	"net"
	"net/netip"

	"github.com/google/uuid"
	"github.com/sqlc-dev/pqtype"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Caller is who runs an operation. Handlers take the Organization from here and nowhere else.
type Caller struct {
	Organization uuid.UUID
	// Name is the person's or the Runner's.
	Name    string
	Address pqtype.Inet

	// Runner is set for a Runner, and the fields after it for a person.
	Runner uuid.NullUUID
	Person uuid.NullUUID

	role v1.Role
	// local means that the control plane runs on this person's own machine, so they may name
	// its paths and loopback addresses.
	local            bool
	organizationName string
	token            uuid.UUID
}

type callerKey struct{}

// From returns the Caller of an operation. It panics if the request did not pass the Guard.
func From(ctx context.Context) Caller { return ctx.Value(callerKey{}).(Caller) }

// may reports whether the Caller may run an operation. Runners and people share none.
func (c Caller) may(op *v1.Operation) bool {
	if c.Runner.Valid {
		return op.GetRunner()
	}
	return op.GetRole() != v1.Role_ROLE_UNSPECIFIED && c.role >= op.GetRole()
}

func inet(hostPort string) pqtype.Inet {
	peer, err := netip.ParseAddrPort(hostPort)
	if err != nil {
		return pqtype.Inet{}
	}
	ip := peer.Addr().Unmap()
	return pqtype.Inet{IPNet: net.IPNet{IP: ip.AsSlice(), Mask: net.CIDRMask(ip.BitLen(), ip.BitLen())}, Valid: true}
}

// CheckLocal refuses a path or a loopback address from anyone but the person whose machine this is.
func (c Caller) CheckLocal(local bool) error {
	if !local || c.local {
		return nil
	}
	return refuse.Invalid("only the first owner of `devboxes up` may name a local path or a loopback address; use an address that other machines can reach")
}
