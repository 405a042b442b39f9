package detect

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A composeProject is some Compose files, merged.
type composeProject struct {
	// file is the first, to whose folder all paths are relative.
	file     string
	services map[string]composeService
	// dotenv holds the values for ${NAME}.
	dotenv map[string]string
}

type composeService struct {
	Image               string
	Build               *composeBuild
	Command, Entrypoint words
	Environment         mapping
	EnvFile             items `yaml:"env_file"`
	Ports, Expose       items
	Volumes             items
	Profiles            []string
	DependsOn           mapping `yaml:"depends_on"`
	Healthcheck         struct {
		Test    words
		Disable string
	}
}

func (s *survey) compose(files ...string) composeProject {
	project := composeProject{file: files[0], services: map[string]composeService{}}
	for _, file := range files {
		parsed, _ := decode[struct {
			Services map[string]composeService
			Include  items
		}](s, file, parseYAML)
		for name, service := range parsed.Services {
			project.services[name] = project.services[name].overriddenBy(service)
		}
		if len(parsed.Include) > 0 {
			s.note("The files that %s includes are not read: add their services yourself.", file)
		}
	}
	project.dotenv = assignments(s.script(path.Join(path.Dir(project.file), ".env")))
	return project
}

func (a composeService) overriddenBy(b composeService) composeService {
	b.Image, b.Build = cmp.Or(b.Image, a.Image), cmp.Or(b.Build, a.Build)
	b.Command, b.Entrypoint, b.Healthcheck.Test = b.Command.or(a.Command), b.Entrypoint.or(a.Entrypoint), b.Healthcheck.Test.or(a.Healthcheck.Test)
	b.Environment, b.DependsOn = a.Environment.with(b.Environment), a.DependsOn.with(b.DependsOn)
	b.EnvFile, b.Volumes = slices.Concat(a.EnvFile, b.EnvFile), slices.Concat(a.Volumes, b.Volumes)
	b.Ports, b.Expose, b.Profiles = slices.Concat(a.Ports, b.Ports), slices.Concat(a.Expose, b.Expose), slices.Concat(a.Profiles, b.Profiles)
	return b
}

// composeBuild is a folder, or a mapping with one.
type composeBuild struct {
	Context, Dockerfile, Target string
	Args                        mapping
}

func (b *composeBuild) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&b.Context)
	}
	type fields composeBuild
	return node.Decode((*fields)(b))
}

// words is a command, as text or as a list.
type words struct {
	text string
	list []string
}

func (w *words) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&w.text)
	}
	return node.Decode(&w.list)
}

func (w words) empty() bool { return w.text == "" && len(w.list) == 0 }

func (w words) or(other words) words {
	if w.empty() {
		return other
	}
	return w
}

// mapping is written as one, or as a list of NAME=value. A name alone stands for ${NAME}.
type mapping map[string]string

func (m *mapping) UnmarshalYAML(node *yaml.Node) error {
	*m = mapping{}
	if node.Kind == yaml.SequenceNode {
		var list []string
		err := node.Decode(&list)
		for _, item := range list {
			name, value, ok := strings.Cut(item, "=")
			if (*m)[name] = value; !ok {
				(*m)[name] = "${" + name + "}"
			}
		}
		return err
	}
	var values map[string]yaml.Node
	err := node.Decode(&values)
	for name, value := range values {
		if (*m)[name] = cmp.Or(value.Alias, &value).Value; value.ShortTag() == "!!null" {
			(*m)[name] = "${" + name + "}"
		}
	}
	return err
}

func (m mapping) with(other mapping) mapping {
	merged := mapping{}
	maps.Copy(merged, m)
	maps.Copy(merged, other)
	return merged
}

// items are ports, volumes or files, each in the short form: published:target, source:target or path.
type items []string

func (l *items) UnmarshalYAML(node *yaml.Node) error {
	nodes := node.Content
	if node.Kind != yaml.SequenceNode {
		nodes = []*yaml.Node{node}
	}
	for _, node := range nodes {
		if node = cmp.Or(node.Alias, node); node.Kind == yaml.ScalarNode {
			*l = append(*l, node.Value)
			continue
		}
		var long mapping
		if err := node.Decode(&long); err != nil {
			return err
		}
		*l = append(*l, strings.Join(present(long["path"], long["published"], long["source"], long["target"]), ":"))
	}
	return nil
}
