// Package workspace turns a Project's Workspace into what its sandboxes get, and keeps the
// snapshots that spare them its setup.
package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/runner/sandbox"
)

// Plan is one kind of sandbox. Repositories share a Plan when they share an image.
type Plan struct {
	// Workspace joins those of its repositories. Its commands are unset, as each has its own.
	*v1.Workspace
	// Repositories are those that are set up and tested there, each with its whole Workspace.
	Repositories []*v1.Repository

	stranded sync.Map
}

// Plans sorts a Run's repositories, or those that are named, by image. The first Plan is the one for
// work on all of them: that of the Project's own image if any repository has it.
func Plans(a *runnerv1.Assignment, names ...string) []*Plan {
	var plans []*Plan
	project := a.GetWorkspace()
	for _, remote := range a.GetRemotes() {
		r := remote.GetRepository()
		if len(names) > 0 && !slices.Contains(names, r.GetName()) {
			continue
		}
		own := overlay(project, r.GetWorkspace())
		i := slices.IndexFunc(plans, func(p *Plan) bool { return p.GetImage() == own.GetImage() })
		if i < 0 {
			if i = len(plans); own.GetImage() == overlay(project, nil).GetImage() {
				i = 0
			}
			plans = slices.Insert(plans, i, &Plan{Workspace: &v1.Workspace{Image: own.GetImage()}})
		}
		plans[i].add(&v1.Repository{Name: r.GetName(), Url: r.GetUrl(), Workspace: own})
	}
	if len(plans) == 0 {
		return []*Plan{{Workspace: overlay(project, nil)}}
	}
	return plans
}

// Bare returns a Plan for reading code: like another, but with nothing of any repository's.
func Bare(project *v1.Workspace, like *Plan) *Plan {
	bare := overlay(project, &v1.Workspace{Image: like.GetImage()})
	if bare.Services = nil; slices.Contains(like.GetPackages(), "git") {
		bare.Packages = union(bare.GetPackages(), []string{"git"})
	}
	return &Plan{Workspace: bare}
}

// Find returns a repository's Plan and its whole Workspace.
func Find(plans []*Plan, repository string) (*Plan, *v1.Workspace) {
	for _, plan := range plans {
		for _, r := range plan.Repositories {
			if r.GetName() == repository {
				return plan, r.GetWorkspace()
			}
		}
	}
	return nil, nil
}

// WithSetup returns the repositories that have a setup command.
func (p *Plan) WithSetup() []*v1.Repository {
	return slices.DeleteFunc(slices.Clone(p.Repositories), func(r *v1.Repository) bool { return r.GetWorkspace().GetSetupCommand() == "" })
}

// Strand records that setup fails on some base commits, so that their sandboxes go without.
func (p *Plan) Strand(bases string) { p.stranded.Store(bases, true) }

// Stranded reports whether Strand was told of those commits.
func (p *Plan) Stranded(bases string) bool {
	_, found := p.stranded.Load(bases)
	return found
}

// CheckPorts finds services that have come together on one port, where either would pass for both.
func (p *Plan) CheckPorts() error {
	taken := map[int32]string{}
	for _, s := range p.GetServices() {
		if other := taken[s.GetPort()]; other != "" && s.GetPort() != 0 {
			return fmt.Errorf("the services %s and %s share a sandbox, and both have the port %d: move one, or give both one name if they are the same", other, s.GetName(), s.GetPort())
		}
		taken[s.GetPort()] = s.GetName()
	}
	return nil
}

// add makes room for one more repository. Where two disagree on a variable or a service, the first has its way.
func (p *Plan) add(r *v1.Repository) {
	own := r.GetWorkspace()
	p.Repositories = append(p.Repositories, r)
	p.Packages = union(p.GetPackages(), own.GetPackages())
	p.Variables = merge(own.GetVariables(), p.GetVariables())
	p.Services = withServices(own.GetServices(), p.GetServices())
	p.MemoryBytes = max(p.GetMemoryBytes(), own.GetMemoryBytes())
	p.Cpus = max(p.GetCpus(), own.GetCpus())
	p.Processes = max(p.GetProcesses(), own.GetProcesses())
}

func overlay(project, own *v1.Workspace) *v1.Workspace {
	return &v1.Workspace{
		Image:        cmp.Or(own.GetImage(), project.GetImage(), sandbox.DefaultImage),
		SetupCommand: cmp.Or(own.GetSetupCommand(), project.GetSetupCommand()),
		TestCommand:  cmp.Or(own.GetTestCommand(), project.GetTestCommand()),
		MemoryBytes:  cmp.Or(own.GetMemoryBytes(), project.GetMemoryBytes(), sandbox.DefaultMemory),
		Cpus:         cmp.Or(own.GetCpus(), project.GetCpus(), sandbox.DefaultCPUs),
		Processes:    cmp.Or(own.GetProcesses(), project.GetProcesses(), sandbox.DefaultProcesses),
		Packages:     union(project.GetPackages(), own.GetPackages()),
		SetupInputs:  union(project.GetSetupInputs(), own.GetSetupInputs()),
		Variables:    merge(project.GetVariables(), own.GetVariables()),
		Services:     withServices(project.GetServices(), own.GetServices()),
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func merge(under, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

func withServices(under, over []*v1.Service) []*v1.Service {
	return append(slices.DeleteFunc(slices.Clone(under), func(s *v1.Service) bool {
		return slices.ContainsFunc(over, func(other *v1.Service) bool { return other.GetName() == s.GetName() })
	}), over...)
}

// Env returns variables as NAME=VALUE, in order.
func Env(variables map[string]string) []string {
	var env []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}
