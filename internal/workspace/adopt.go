package workspace

import (
	"fmt"
	"maps"
	"slices"

	"github.com/distribution/reference"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/devboxes/devboxes/internal/yamlfile"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// Adopt returns a copy of a Project with what it lacks taken from proposals, of which there is
// one, perhaps nil, for each repository in order. The notes say what could not be used.
//
// With one repository, its proposal goes to the Project. With several, each keeps its own, and the
// Project takes the commonest image.
func Adopt(project *v1.Project, proposals []*v1.Workspace) (adopted *v1.Project, notes []string) {
	adopted = proto.CloneOf(project)
	repositories := adopted.GetRepositories()
	if len(repositories) == 1 {
		adopted.Workspace, notes = fill(project.GetWorkspace(), repositories[0].GetWorkspace(), proposals[0])
	} else {
		for i, repository := range repositories {
			var own []string
			repository.Workspace, own = fill(repository.GetWorkspace(), project.GetWorkspace(), proposals[i])
			for _, note := range own {
				notes = append(notes, repository.GetName()+": "+note)
			}
		}
		shareImage(adopted, project)
	}
	if err := Tidy(adopted); err != nil {
		return proto.CloneOf(project), []string{fmt.Sprintf("Nothing is proposed: %v.", err)}
	}
	return adopted, notes
}

// fill returns own with each sound part of a proposal that neither it nor the Workspace beside it sets.
func fill(own, beside, proposal *v1.Workspace) (filled *v1.Workspace, notes []string) {
	set := &v1.Workspace{}
	proto.Merge(set, own)
	filled = proto.CloneOf(set)
	proto.Merge(set, beside)
	for _, part := range parts(proposal) {
		if overrides(part, set) {
			if part.GetImage() != "" && part.GetImage() != set.GetImage() {
				notes = append(notes, fmt.Sprintf("The image stays %s, as it is set already, so it must have the same tools.", set.GetImage()))
			}
			continue
		}
		if name, rival := duplicates(part, set); rival != "" {
			notes = append(notes, fmt.Sprintf("Left out the service %s, as the Project has %s for that.", yamlfile.Quote(name), yamlfile.Quote(rival)))
			continue
		}
		candidate := proto.CloneOf(filled)
		proto.Merge(candidate, part)
		if flaws := tidy(candidate, ofProject); len(flaws) > 0 {
			notes = append(notes, fmt.Sprintf("Left out of the proposal: %s.", flaws[0]))
		} else {
			filled = candidate
		}
	}
	return filled, slices.Compact(notes)
}

// parts splits a proposal into Workspaces of one value each. A repository has no say in what
// sandboxes may reach.
func parts(w *v1.Workspace) []*v1.Workspace {
	all := []*v1.Workspace{
		{Image: w.GetImage()},
		{SetupCommand: w.GetSetupCommand()},
		{TestCommand: w.GetTestCommand()},
		{MemoryBytes: w.GetMemoryBytes()},
		{Cpus: w.GetCpus()},
		{Processes: w.GetProcesses()},
	}
	for _, name := range w.GetPackages() {
		all = append(all, &v1.Workspace{Packages: []string{name}})
	}
	for _, pattern := range w.GetSetupInputs() {
		all = append(all, &v1.Workspace{SetupInputs: []string{pattern}})
	}
	for _, name := range slices.Sorted(maps.Keys(w.GetVariables())) {
		all = append(all, &v1.Workspace{Variables: map[string]string{name: w.GetVariables()[name]}})
	}
	for _, service := range w.GetServices() {
		all = append(all, &v1.Workspace{Services: []*v1.Service{service}})
	}
	return all
}

// overrides reports whether a part would change something that is set. Lists only grow.
func overrides(part, set *v1.Workspace) bool {
	for name := range part.GetVariables() {
		if _, found := set.GetVariables()[name]; found {
			return true
		}
	}
	for _, service := range part.GetServices() {
		if slices.ContainsFunc(set.GetServices(), func(s *v1.Service) bool { return s.GetName() == service.GetName() }) {
			return true
		}
	}
	for field := range part.ProtoReflect().Range {
		if field.Cardinality() != protoreflect.Repeated && set.ProtoReflect().Has(field) {
			return true
		}
	}
	return false
}

// duplicates finds a service that is set and would want the same port as the part's.
func duplicates(part, set *v1.Workspace) (name, rival string) {
	for _, proposed := range part.GetServices() {
		for _, s := range set.GetServices() {
			samePort := s.GetPort() != 0 && s.GetPort() == proposed.GetPort()
			sameProgram := (s.GetPort() == 0 || proposed.GetPort() == 0) && sameImage(s.GetImage(), proposed.GetImage())
			if samePort || sameProgram {
				return proposed.GetName(), s.GetName()
			}
		}
	}
	return "", ""
}

// sameImage ignores tags and digests.
func sameImage(a, b string) bool {
	first, errA := reference.ParseNormalizedNamed(a)
	second, errB := reference.ParseNormalizedNamed(b)
	return errA == nil && errB == nil && first.Name() == second.Name()
}

// shareImage moves the image that was proposed most often from the repositories to the Project.
func shareImage(adopted, before *v1.Project) {
	var commonest string
	proposedFor := map[string][]*v1.Workspace{}
	for i, repository := range adopted.GetRepositories() {
		w := repository.GetWorkspace()
		if image := w.GetImage(); image != before.GetRepositories()[i].GetWorkspace().GetImage() {
			if proposedFor[image] = append(proposedFor[image], w); len(proposedFor[image]) > len(proposedFor[commonest]) {
				commonest = image
			}
		}
	}
	for _, w := range proposedFor[commonest] {
		w.Image = ""
	}
	proto.Merge(adopted, &v1.Project{Workspace: unlessEmpty(&v1.Workspace{Image: commonest})})
}
