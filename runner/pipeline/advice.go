package pipeline

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// A breakage is a part of the Workspace that failed, with what it printed.
type breakage struct { //nolint:errname // It is also a step's result.
	summary, output string
	// byWork means that the Session's own work may be the cause, which an agent could then mend.
	byWork bool
}

func (b *breakage) Error() string { return paragraphs(b.summary, lastLines(b.output)) }

// failedBy makes a breakage a step's result, and leaves any other error to end the Run.
func failedBy(err error) (result, error) {
	broken, ok := errors.AsType[*breakage](err)
	if !ok {
		return result{}, err
	}
	res := failed("%s", broken.summary)
	res.output = broken.output
	return res, nil
}

func lastLines(output string) string {
	const shown = 5
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(0, len(lines)-shown):], "\n")
}

var (
	wantsDocker = regexp.MustCompile(`(?i)docker\.sock|docker daemon|valid docker environment|container runtime strategy|rootless docker not found|docker(-compose)?: (command )?not found`)
	wantsRoot   = regexp.MustCompile(`\b(sudo|apt|apt-get|apk|dnf|yum)\s`)
)

// advise says what to fix after a command has failed, where that can be told. It follows the Exit's own words.
func (r *run) advise(exit sandbox.Exit, output string) string {
	switch project := r.lease.GetProject(); {
	case exit.Limit != sandbox.LimitNone:
		return r.raise(exit.Limit)
	case wantsDocker.MatchString(output):
		return fmt.Sprintf(". A sandbox has no Docker: run what the tests need as a service, with `devboxes project update %s --service IMAGE`, and point them at localhost", project)
	case exit.Code == sandbox.CodeNotFound:
		return fmt.Sprintf(". If the program that it lacks is not the repository's own, add it with `devboxes project update %s` and --package, --setup or --image", project)
	}
	return ""
}

func (r *run) adviseSetup(in *v1.Repository, exit sandbox.Exit, output string) string {
	switch project := r.lease.GetProject(); {
	case exit.Limit == sandbox.LimitTime:
		return ""
	case wantsRoot.MatchString(in.GetWorkspace().GetSetupCommand()):
		return fmt.Sprintf(". Setup cannot install system packages: list them with `devboxes project update %s --package NAME`", project)
	}
	given := r.setupSecrets(in)
	for _, secret := range r.lease.GetSecrets() {
		if !slices.Contains(given, secret) && strings.Contains(output, secret.GetName()) {
			return fmt.Sprintf(". Setup gets the secret %s only if its command names it; better, keep it outside with `devboxes secret set %[1]s --host HOST`", secret.GetName())
		}
	}
	return r.advise(exit, output)
}

// raise says where a limit is set.
func (r *run) raise(limit sandbox.Limit) string {
	flags := map[sandbox.Limit]string{sandbox.LimitMemory: "--memory SIZE", sandbox.LimitProcesses: "--processes N", sandbox.LimitCPU: "--cpus N"}
	switch limit {
	case sandbox.LimitNone:
		return ""
	case sandbox.LimitTime:
		return "; the step's `timeout` in the Blueprint sets that"
	}
	return fmt.Sprintf("; `devboxes project update %s %s` sets that", r.lease.GetProject(), flags[limit])
}
