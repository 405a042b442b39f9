package federation

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/devboxes/devboxes/controlplane/access"
	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	"github.com/devboxes/devboxes/db"
	"github.com/devboxes/devboxes/internal/egress"
	"github.com/devboxes/devboxes/internal/giturl"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// systems has each CI system's public service.
var systems = map[v1.CiSystem]struct{ site, issuer string }{
	v1.CiSystem_CI_SYSTEM_GITHUB: {"https://github.com", "https://token.actions.githubusercontent.com"},
	v1.CiSystem_CI_SYSTEM_GITLAB: {"https://gitlab.com", "https://gitlab.com"},
}

// forkEvents may run under a repository's own identity, and even its default branch's, because
// of a stranger's pull request. The last of each line follows from another run, which may be such a one.
var forkEvents = []string{
	"pull_request", "pull_request_target", "pull_request_review", "pull_request_review_comment", "workflow_run",
	"merge_request_event", "external_pull_request_event", "parent_pipeline",
}

// maxRefBytes bounds the matching of a job's ref, which an Organization's own issuer could make long.
const maxRefBytes = 1000

var repositoryName = regexp.MustCompile(`^[\w.-]+(/[\w.-]+)+$`)

// setConditions fills in which jobs are trusted, in the spelling that their claims have.
func setConditions(params *db.CreateFederationParams, caller access.Caller, given *v1.Federation) error {
	public := systems[given.GetSystem()]
	issuer, err := giturl.ParseBase(cmp.Or(given.GetIssuer(), public.issuer))
	if err != nil {
		return refuse.Invalid("the issuer: %v", err)
	}
	loopback := egress.IsLoopbackHost(issuer.Hostname())
	if issuer.Scheme != "https" && !loopback {
		return refuse.Invalid("the issuer must start with https://, or anyone on the way could swap its keys")
	}
	params.System, params.Issuer = int32(given.GetSystem()), issuer.String()

	site := public.site
	if params.Issuer != public.issuer {
		site = strings.TrimSuffix(params.Issuer, "/_services/token") // GitHub Enterprise Server's
	}
	name := strings.TrimSuffix(strings.Trim(given.GetRepository(), "/ \t\r\n"), ".git")
	if address, err := giturl.Parse(given.GetRepository()); err == nil {
		if under, ok := address.Under(site); ok {
			name = under
		}
	}
	if !repositoryName.MatchString(name) {
		return refuse.Invalid("give one repository, as OWNER/NAME with no wildcard; if it is not on %s, also give --issuer", site)
	}
	params.Repository, params.RepositoryID = strings.ToLower(name), given.GetRepositoryId()

	if params.Ref = strings.TrimSpace(given.GetRef()); params.Ref != "" && !strings.HasPrefix(params.Ref, "refs/") {
		params.Ref = "refs/heads/" + params.Ref
	}
	// Each pair of braces would multiply the time that matching takes.
	if strings.ContainsAny(params.Ref, "{}") {
		return refuse.Invalid("a ref takes no braces; use * or **, or make a federation for each ref")
	}
	if !doublestar.ValidatePattern(params.Ref) {
		return refuse.Invalid("the ref %q has a bracket that is not closed", params.Ref)
	}
	if file := strings.TrimSpace(given.GetWorkflow()); file != "" {
		params.Workflow = path.Clean("/" + file)[1:]
		if given.GetSystem() == v1.CiSystem_CI_SYSTEM_GITHUB {
			params.Workflow = ".github/workflows/" + path.Base(file)
		}
	}
	params.Environment, params.Events = strings.TrimSpace(given.GetEnvironment()), []string{}
	for _, event := range given.GetEvents() {
		params.Events = append(params.Events, strings.ToLower(event))
	}
	return caller.CheckLocal(loopback)
}

// unmet returns the first of a federation's conditions that a job of its repository fails, or "".
func unmet(f db.Federation, j job) string {
	needs := func(what, want, got string) string {
		return fmt.Sprintf("needs the %s %s, and the job's is %.300q", what, want, got)
	}
	// GitHub ignores an environment's letter case. On GitLab, another case escapes its protection.
	sameEnvironment := f.Environment == j.environment ||
		v1.CiSystem(f.System) == v1.CiSystem_CI_SYSTEM_GITHUB && strings.EqualFold(f.Environment, j.environment)
	switch {
	case !strings.EqualFold(f.Repository, j.repository):
		return needs("repository", f.Repository, j.repository) + " (after a rename or a transfer, create the federation again)"
	case len(f.Events) > 0 && !slices.Contains(f.Events, j.event):
		return needs("event", strings.Join(f.Events, " or "), j.event)
	case len(f.Events) == 0 && (j.event == "" || slices.Contains(forkEvents, j.event)):
		return fmt.Sprintf("takes the event %.300q only if --event names it, as it may run for a fork's pull request", j.event)
	case f.Ref != "" && (len(j.ref) > maxRefBytes || !doublestar.MatchUnvalidated(f.Ref, j.ref)):
		return needs("ref", f.Ref, j.ref)
	case f.Environment != "" && !sameEnvironment:
		return needs("environment", f.Environment, j.environment)
	case f.Workflow != "" && f.Workflow != j.workflow:
		return needs("workflow", f.Workflow, j.workflow)
	}
	return ""
}
