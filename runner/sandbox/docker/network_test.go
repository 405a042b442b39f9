package docker_test

import (
	"context"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// authority is a Network that allows nothing.
type authority string

func (a authority) Authority() []byte                                 { return []byte(a + "\n") }
func (authority) Lookup(string) []uint16                              { return nil }
func (authority) Serve(context.Context, sandbox.Conn, string, uint16) {}

// imageAfter returns an image, for user 1000, of a sandbox with a Network or none that ran a script.
func imageAfter(t *testing.T, network sandbox.Network, script string) string {
	t.Helper()
	driver, api := newDriver(t), testenv.Docker(t).Client
	succeed(t, open(t, driver, sandbox.Spec{Image: testImage(t), Network: network}), script)
	made, err := api.ContainerCommit(t.Context(), inspect(t, driver).ID, container.CommitOptions{
		Changes: []string{"USER 1000", "ENV JAVA_TOOL_OPTIONS=-Xmx1g SSL_CERT_FILE=/elsewhere"},
	})
	require.NoError(t, err)
	return made.ID
}

func TestBundleHoldsTheImagesRootsAndTheAuthority(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		earlier       sandbox.Network
		layout, paths string
	}{
		"Debian and Alpine, made from a sandbox": {
			earlier: authority("stale"),
			layout:  "cd /etc/ssl; sed -i -n -e '1s/.*/roots\\n/p' -e '/^# The authority/,$p' certs/ca-certificates.crt; ln -s certs/ca-certificates.crt cert.pem",
			paths:   "/etc/ssl/certs/ca-certificates.crt /etc/ssl/cert.pem",
		},
		"Red Hat": {
			layout: `mkdir -p /etc/ssl /etc/pki/tls/certs /etc/pki/ca-trust; cd /etc/pki; echo roots >ca-trust/bundle.pem
				ln -s ../../ca-trust/bundle.pem tls/certs/ca-bundle.crt; ln -s ../pki/tls/certs /etc/ssl/certs`,
			paths: "/etc/pki/tls/certs/ca-bundle.crt /etc/pki/ca-trust/bundle.pem",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			driver, image := newDriver(t), imageAfter(t, c.earlier, c.layout)
			for _, own := range []string{"first", "second"} {
				box := open(t, driver, sandbox.Spec{Image: image, Network: authority(own)})
				for path := range strings.FieldsSeq(c.paths + " $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS $PIP_CERT $CARGO_HTTP_CAINFO $AWS_CA_BUNDLE") {
					assert.Equal(t, "roots\n"+own, succeed(t, box, "grep '^[^#]' "+path), path)
				}
				assert.Regexp(t, "^1000 -Xmx1g -Djavax.net.ssl.trustStore=", succeed(t, box, "echo $(id -u) $JAVA_TOOL_OPTIONS"))
			}
		})
	}
}
