package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/internal/agent"
	"github.com/devboxes/devboxes/internal/mask"
	"github.com/devboxes/devboxes/runner/guest"
	"github.com/devboxes/devboxes/runner/sandbox"
)

const installScript = `has() { command -v "$1" >/dev/null; }
if has apt-get; then apt-get -q update && apt-get -q install -y --no-install-recommends "$@" && apt-get clean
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

// searchScript looks where programs keep their settings. grep's own status is no use, as it
// fails for any file that it may not read.
const searchScript = `command -v grep >/dev/null || exit
grep -rlsF -e "$DEVBOXES_SOUGHT" "$HOME" ` + sandbox.Workspace + ` /tmp /etc | head -n 3`

// CheckForSecret fails if setup has written a secret to a file, where a snapshot would keep it.
// It catches an accident, and not a program that disguises the value.
func CheckForSecret(ctx context.Context, box *sandbox.Sandbox, name, value string) error {
	// grep takes each line as a pattern of its own.
	sought := strings.TrimSpace(slices.MaxFunc(strings.Split(value, "\n"), func(a, b string) int { return len(a) - len(b) }))
	if len(sought) < mask.MinLength {
		return nil
	}
	const maxFound = 2000
	found := agent.NewOutput(maxFound)
	exit, err := box.Exec(ctx, sandbox.Command{Args: []string{"sh", "-c", searchScript}, Env: []string{"DEVBOXES_SOUGHT=" + sought}, Stdout: found})
	switch files := strings.Fields(found.String()); {
	case err != nil:
		return err
	case exit.Code != 0:
		return fmt.Errorf("setup uses the secret %s, and the search for it in what setup wrote %s: the image needs grep and head", name, exit)
	case len(files) > 0:
		return fmt.Errorf("setup left the secret %s in %s, and a snapshot may hold none: remove it at the end of setup or, better, keep it outside the sandbox with `devboxes secret set %[1]s --host HOST`",
			name, guest.Printable(strings.Join(files, ", ")))
	}
	return nil
}
