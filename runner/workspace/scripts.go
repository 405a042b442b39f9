package workspace

import (
	"slices"

	"github.com/devboxes/devboxes/runner/sandbox"
)

const installScript = `has() { command -v "$1" >/dev/null; }
if has apt-get; then apt-get -q update && apt-get -q -o Dpkg::Use-Pty=0 install -y --no-install-recommends "$@" && apt-get clean
elif has apk; then apk add --no-cache "$@"
elif has dnf; then dnf install -y "$@" && dnf clean all
elif has microdnf; then microdnf install -y "$@" && microdnf clean all
elif has yum; then yum install -y "$@" && yum clean all
else echo "The image has none of apt-get, apk, dnf, microdnf and yum."; exit 127
fi`

// Install returns the command that installs system packages, in a sandbox of sandbox.RoleInstall.
func Install(packages []string) sandbox.Command {
	return sandbox.Command{Args: slices.Concat([]string{"sh", "-c", installScript, "sh"}, packages)}
}
