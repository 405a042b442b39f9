package detect

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/tidwall/gjson"
)

// maxListed bounds lifecycle commands, Compose files, and a service's env_file.
const maxListed = 20

var (
	localDefault    = regexp.MustCompile(`\$\{(?:localEnv|env):\w+:([^}]*)\}`)
	editorVariable  = regexp.MustCompile(`\$\{(?:localEnv:|env:|containerEnv:|localWorkspace|containerWorkspace|devcontainerId)`)
	inContainer     = regexp.MustCompile(`\$\{containerEnv:(\w+)\}`)
	needsPrivileges = regexp.MustCompile(`(?:^|[\s;&|('"])(sudo|apt-get|apt|apk|chown|docker|docker-compose)\s`)
	needsDatabase   = regexp.MustCompile(`\b(db:(create|prepare|setup|reset|schema|seed)|migrate|alembic upgrade|createdb|psql)\b`)
	// forPeople would undo what keeps a sandbox from waiting on an editor or a pager.
	forPeople     = regexp.MustCompile(`^(GIT_)?(EDITOR|VISUAL|PAGER)$`)
	dockerFeature = regexp.MustCompile(`docker-(in|outside-of|from)-docker`)
	featureName   = regexp.MustCompile(`([^/:@]+)(?:[:@][^/]*)?$`)
)

type devcontainerFile struct {
	Image, DockerFile, Service string
	Build                      struct {
		Dockerfile, Target string
		Args               map[string]string
	}
	DockerComposeFile       json.RawMessage
	Features                map[string]json.RawMessage
	ContainerEnv, RemoteEnv map[string]json.RawMessage

	OnCreateCommand, UpdateContentCommand, PostCreateCommand json.RawMessage
}

// A devcontainer is a devcontainer.json, with what it points to.
type devcontainer struct {
	devcontainerFile
	base
	file string
	// from is the file that names the image.
	from    string
	compose composeProject
}

func (s *survey) devcontainer() (c devcontainer) {
	c.file = s.first(".", ".devcontainer/devcontainer.json", ".devcontainer.json")
	for _, name := range s.names(".devcontainer") {
		if c.file == "" {
			c.file = s.first(path.Join(".devcontainer", name), "devcontainer.json")
		}
	}
	var ok bool
	if c.devcontainerFile, ok = decode[devcontainerFile](s, c.file, parseJSON); !ok {
		return devcontainer{}
	}

	dir := path.Dir(c.file)
	c.from, c.image = c.file, localDefault.ReplaceAllString(c.Image, "$1")
	if dockerfile := cmp.Or(c.Build.Dockerfile, c.DockerFile); dockerfile != "" {
		c.from = path.Join(dir, dockerfile)
		c.base = s.dockerfile(c.from, c.Build.Target, c.Build.Args)
	}
	var files []string
	for _, name := range gjson.ParseBytes(c.DockerComposeFile).Array() {
		files = append(files, path.Join(dir, name.Str))
	}
	if len(files) > 0 {
		c.compose = s.compose(firstListed(s, "Compose files in "+c.file, files)...)
		c.from, c.base = s.composeBase(c.compose, c.Service)
	}
	return c
}

func firstListed[T any](s *survey, what string, list []T) []T {
	if len(list) > maxListed {
		s.note("Only the first %d %s are used.", maxListed, what)
	}
	return list[:min(len(list), maxListed)]
}

// canUse reports whether the container's image is enough by itself.
func (s *survey) canUse(c devcontainer, st stack) bool {
	if c.file == "" {
		return false
	}
	var features []string
	for _, feature := range slices.Sorted(maps.Keys(c.Features)) {
		if features = append(features, find(featureName, feature)); dockerFeature.MatchString(feature) {
			s.docker = append(s.docker, c.file+" asks for it")
		}
	}
	switch repository := repositoryOf(c.image); {
	case repository == "" || repository == "scratch":
		s.note("%s was not used: it leads to no image that can be pulled.", c.file)
		return false
	case st.language != "" && (c.extended || len(features) > 0) && !languageOf(st).images.MatchString(c.image) && !strings.HasSuffix(repository, "/universal"):
		s.note("%s was not used: %s seems to get %s from a feature or a Dockerfile, and neither is built. To use it, build and push the image, and set it.", c.file, c.image, st.language)
		return false
	}
	s.note("The image is %s, from %s.", c.image, c.from)
	if c.extended {
		s.note("Only the FROM line of %s is used: move its other steps to the packages and the setup command, or build and push the image, and set it.", c.from)
	}
	if len(features) > 0 {
		s.note("The features in %s are not installed (%.200s): add those that the tests need as packages.", c.file, strings.Join(features, ", "))
	}
	return true
}

// lifecycle returns the commands that run when the container is made.
func (s *survey) lifecycle(c devcontainer) (commands []string) {
	var steps []gjson.Result
	for _, raw := range []json.RawMessage{c.OnCreateCommand, c.UpdateContentCommand, c.PostCreateCommand} {
		if value := gjson.ParseBytes(raw); value.IsObject() {
			steps = append(steps, value.Get("@values").Array()...)
		} else {
			steps = append(steps, value)
		}
	}
	for _, step := range firstListed(s, "commands in "+c.file, steps) {
		command := commandOf(step)
		text := command + "\n" + s.scriptOf(command)
		switch tool := find(needsPrivileges, text); {
		case command == "":
		case tool != "":
			s.note("%.100q in %s was left out: it uses %s, and setup has no privileges. List what it installs under packages, and add the rest to the setup command.", command, c.file, tool)
		case needsDatabase.MatchString(text):
			s.note("%.100q in %s was left out: it prepares a database, and no service runs during setup. Do that at the start of the test command.", command, c.file)
		case editorVariable.MatchString(command):
			s.note("%.100q in %s was left out: it uses a variable that only an editor sets.", command, c.file)
		default:
			commands = append(commands, enclose(command))
		}
	}
	if len(commands) > 0 {
		s.note("The setup command starts with the commands in %s.", c.file)
	}
	return commands
}

// commandOf returns shell text for a string, or for a list of words.
func commandOf(step gjson.Result) string {
	resolve := func(text string) string {
		return strings.ReplaceAll(localDefault.ReplaceAllString(text, "$1"), "${containerWorkspaceFolder}", ".")
	}
	if !step.IsArray() {
		return inContainer.ReplaceAllString(resolve(strings.TrimSpace(step.Str)), "$${$1}")
	}
	var words []string
	for _, word := range step.Array() {
		words = append(words, resolve(word.String()))
	}
	return shellquote.Join(words...)
}

var (
	scriptPath   = regexp.MustCompile(`[\w./-]+\.(?:ba)?sh\b|^[\w.-]+/[\w./-]+`)
	shellComment = regexp.MustCompile(`(?m)^\s*#.*`)
)

// scriptOf returns the text of the first script in the repository that a command names.
func (s *survey) scriptOf(command string) string {
	return shellComment.ReplaceAllString(s.script(path.Clean(scriptPath.FindString(command))), "")
}

func (s *survey) containerVariables(c devcontainer) map[string]string {
	variables, _ := s.composeEnvironment(c.compose, c.Service)
	for _, env := range []map[string]json.RawMessage{c.ContainerEnv, c.RemoteEnv} {
		for _, name := range slices.Sorted(maps.Keys(env)) {
			raw := gjson.ParseBytes(env[name])
			value := localDefault.ReplaceAllString(raw.String(), "$1")
			if name == "PATH" {
				value = strings.NewReplacer("${containerEnv:PATH}", "$PATH", "${PATH}", "$PATH").Replace(value)
			}
			switch {
			case raw.Type == gjson.Null:
				delete(variables, name)
			case editorVariable.MatchString(value):
				s.note("%s in %s was left out, since an editor supplies its value: set it as a variable or a secret if the tests need it.", name, c.file)
			default:
				variables[name] = value
			}
		}
	}
	maps.DeleteFunc(variables, func(name, _ string) bool { return forPeople.MatchString(name) })
	return variables
}
