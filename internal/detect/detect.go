// Package detect proposes a Workspace from a repository's files. It runs none of them, and trusts
// none of them.
package detect

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// What a Workspace can hold.
const (
	maxTextBytes = 10_000
	maxVariables = 200
	maxServices  = 20
	// maxVariableBytes is for all variables together, and leaves room for other repositories'.
	maxVariableBytes = 32 << 10
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w{0,99}$`)
	settingName  = regexp.MustCompile(`^[A-Za-z_][\w.]{0,99}$`) // of a service's variable
	usesDocker   = regexp.MustCompile(`(?i)^[^#]*?(testcontainers|dockertest|dktest|gnomock|pytest[-_]docker)`)
)

// Proposal is a Workspace for a person to accept or change.
type Proposal struct {
	Workspace *v1.Workspace
	// Notes say where each choice came from, and what could not be carried over. Each is one line.
	Notes []string
}

// Propose fails only if the Source does: a file that makes no sense gets a note.
func Propose(ctx context.Context, source Source) (Proposal, error) {
	s := &survey{ctx: ctx, source: source, folders: map[string]map[string]Entry{}, texts: map[string]string{}}
	stack, others := s.chooseStack()
	container := s.devcontainer()
	w := &v1.Workspace{}

	setup, variables := stack.setup, map[string]string{}
	maps.Copy(variables, stack.variables)
	if s.canUse(container, stack) {
		if w.Image = container.image; !hasGit(w.GetImage()) {
			w.Packages = []string{"git"}
			s.note("The package git is added, since a sandbox needs it and the image may lack it.")
		}
		setup = slices.Concat(s.lifecycle(container), setup)
		maps.Copy(variables, s.containerVariables(container))
	} else if w.Image = stack.image; stack.image != "" {
		s.note("The image is %s, %s.", stack.image, cmp.Or(stack.imageReason, "since no file names a version of "+stack.language))
	}
	w.SetupCommand, w.TestCommand = s.fit("The setup command", chain(setup...)), s.fit("The test command", stack.test)
	w.Variables = s.fitVariables("The Workspace", variables, variableName)
	s.describe(stack, others)

	w.Services = s.services(container, stack.dirs)
	s.noteDocker()
	if s.err != nil {
		return Proposal{}, s.err
	}
	return Proposal{Workspace: w, Notes: s.notes}, nil
}

// fit returns text if a Workspace can hold it.
func (s *survey) fit(what, text string) string {
	if len(text) > maxTextBytes || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		s.note("%s was left out: it is over %d bytes long, or is not text.", what, maxTextBytes)
		return ""
	}
	return text
}

func (s *survey) fitVariables(owner string, variables map[string]string, names *regexp.Regexp) map[string]string {
	kept := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch value := variables[name]; {
		case len(kept) == maxVariables || s.variableBytes+len(name)+len(value) > maxVariableBytes:
			s.note("%s lacks some variables: there are more than %d, or more than %d KiB in all.", owner, maxVariables, maxVariableBytes>>10)
		case !names.MatchString(name) || strings.HasPrefix(name, "DEVBOXES_"):
			s.note("%s cannot have a variable named %.100q.", owner, name)
		case s.fit("The variable "+name, value) == value:
			kept[name] = value
			s.variableBytes += len(name) + len(value)
		}
	}
	return kept
}

// noteDocker also looks through every file that was read for a library that starts containers.
func (s *survey) noteDocker() {
	for _, name := range slices.Sorted(maps.Keys(s.texts)) {
		for line := range strings.Lines(s.texts[name]) {
			if library := find(usesDocker, line); library != "" && !strings.Contains(line, "// indirect") {
				s.docker = append(s.docker, name+" uses "+strings.ToLower(library))
				break
			}
		}
	}
	if len(s.docker) > 0 {
		s.note("A sandbox has no Docker, but %.300s. Add the servers that the tests need as services, and point the tests at localhost.", strings.Join(slices.Compact(s.docker), ", and "))
	}
}
