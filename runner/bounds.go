package runner

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/devboxes/devboxes/internal/blueprint"
	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/hosts"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	"github.com/devboxes/devboxes/runner/workspace"
)

// Bounds are the most that a Runner allows its Runs, whatever the control plane says. An empty
// list sets no bound.
type Bounds struct {
	// Images are names as Docker shows them, in which * stands for any text but a slash.
	Images []string
	// Hosts must cover all that a Project allows its sandboxes, and its tool servers. They are all that
	// setup may reach.
	Hosts []hosts.Pattern
	// Repositories are the URLs of repositories, or of owners and forges with all that is under them.
	Repositories []*url.URL
}

// check says what a Run asks for beyond the Bounds.
func (b Bounds) check(a *runnerv1.Assignment) error {
	for _, plan := range sandboxPlans(a) {
		images := []string{plan.GetImage()}
		for _, service := range plan.GetServices() {
			images = append(images, cmp.Or(service.GetImage(), plan.GetImage()))
		}
		for _, image := range images {
			if !b.allowsImage(image) {
				return beyond("--only-image", image)
			}
		}
	}
	reachable := slices.Clone(a.GetWorkspace().GetAllowedHosts())
	for _, credential := range a.GetCredentials() {
		reachable = append(reachable, credential.GetHost())
	}
	for _, host := range reachable {
		if !b.allowsHost(host) {
			return beyond("--only-host", host)
		}
	}
	for _, server := range a.GetToolServers() {
		if err := b.checkToolServer(server.GetUrl()); err != nil {
			return err
		}
	}
	var repositories []string
	for _, remote := range a.GetRemotes() {
		repositories = append(repositories, remote.GetRepository().GetUrl())
	}
	for _, forge := range a.GetForges() {
		repositories = append(repositories, forge.GetRepositories()...)
	}
	for _, repository := range repositories {
		if err := b.checkRepository(repository); err != nil {
			return err
		}
	}
	return nil
}

// sandboxPlans has none for a Run that starts no sandbox.
func sandboxPlans(a *runnerv1.Assignment) []*workspace.Plan {
	if len(a.GetRemotes()) == 0 {
		graph, err := blueprint.Parse([]byte(a.GetBlueprint()))
		if err == nil && graph.NeedsRepository() == "" && !slices.ContainsFunc(graph.Steps, func(step *blueprint.Step) bool { return step.Command != nil }) {
			return nil
		}
	}
	return workspace.Plans(a)
}

func (b Bounds) checkToolServer(address string) error {
	at, err := url.Parse(address)
	if err != nil {
		return errors.New("a tool server's address is not a URL")
	}
	port := "443"
	if at.Scheme == "http" {
		port = "80"
	}
	if host := net.JoinHostPort(at.Hostname(), cmp.Or(at.Port(), port)); !b.allowsHost(host) {
		return beyond("--only-host", host)
	}
	return nil
}

func (b Bounds) checkRepository(repository string) error {
	if len(b.Repositories) > 0 && !slices.ContainsFunc(b.Repositories, func(base *url.URL) bool { return within(repository, base) }) {
		return beyond("--only-repo", repository)
	}
	return nil
}

func beyond(flag, what string) error {
	return fmt.Errorf("this Runner's %s does not allow %s; change the Project, or the Runner's flags", flag, what)
}

func (b Bounds) allowsImage(image string) bool {
	named, err := reference.ParseNormalizedNamed(image)
	return len(b.Images) == 0 || err == nil && slices.ContainsFunc(b.Images, func(pattern string) bool {
		matched, _ := path.Match(pattern, reference.FamiliarString(reference.TagNameOnly(named))) // a bad pattern matches nothing
		return matched
	})
}

func (b Bounds) allowsHost(text string) bool {
	host, err := hosts.Parse(text)
	return len(b.Hosts) == 0 || err == nil && slices.ContainsFunc(b.Hosts, func(bound hosts.Pattern) bool {
		name := host.Host()
		if host.Wildcard() {
			name = "any." + name
		}
		return (bound.Wildcard() || !host.Wildcard()) && !slices.ContainsFunc(host.Ports(), func(port uint16) bool { return !bound.Matches(name, port) })
	})
}

// within reports whether a repository is the one at base, or lies under it.
func within(repository string, base *url.URL) bool {
	address, err := giturl.Parse(repository)
	if err != nil {
		return false
	}
	if exact, err := giturl.Parse(base.String()); err == nil && exact.Equal(address) {
		return true
	}
	origin := base.Scheme + "://" + base.Host
	name, ok := address.Under(origin)
	return ok && strings.HasPrefix(strings.ToLower("/"+name), strings.ToLower(base.Path)+"/")
}
