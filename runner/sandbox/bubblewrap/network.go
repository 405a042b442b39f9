package bubblewrap

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/devboxes/devboxes/runner/guest"
	"github.com/devboxes/devboxes/runner/sandbox"
	"github.com/devboxes/devboxes/runner/sandbox/internal/trust"
)

// A wiring is what gives a sandbox a Network. The zero value gives it none.
type wiring struct {
	// launcher goes before the whole command, and args after bwrap's other mounts. Never use args
	// alone: they keep the network namespace that bwrap starts in.
	launcher, args []string
}

// wire makes the files for a Network in dir. In a network namespace of bwrap's own making, nothing
// without capabilities can bind a low port. So an outer bwrap makes the namespace and has the guest
// program prepare it, and the sandbox is made inside that, with no power over it.
func wire(dir, program string, network sandbox.Network) (wiring, error) {
	if network == nil {
		return wiring{}, nil
	}
	files, err := trust.New(trust.HostRoots(), network.Authority())
	if err != nil {
		return wiring{}, err
	}
	args := []string{"--share-net"}
	for _, file := range []struct {
		content []byte
		places  []string
	}{
		{[]byte("nameserver " + guest.Nameserver + "\n"), []string{"/etc/resolv.conf"}},
		{files.TrustStore, []string{guest.TrustStore}},
		{files.Bundle, bundlePlaces()},
	} {
		outside := filepath.Join(dir, filepath.Base(file.places[0]))
		if err := os.WriteFile(outside, file.content, 0o600); err != nil {
			return wiring{}, err
		}
		for _, inside := range file.places {
			args = append(args, "--ro-bind", outside, inside)
		}
	}
	return wiring{args: args, launcher: []string{
		"bwrap", "--unshare-user", "--unshare-net", "--cap-add", "CAP_NET_ADMIN", "--die-with-parent", "--dev-bind", "/", "/",
		program, "-loopback", "--",
	}}, nil
}

// bundlePlaces covers the host's bundles where their links lead, and where they are shown as files.
func bundlePlaces() []string {
	places := []string{guest.Bundle}
	for _, path := range trust.SystemBundles {
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		places = append(places, target)
		if slices.Contains(shown, path) {
			places = append(places, path)
		}
	}
	return places
}
