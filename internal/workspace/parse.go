package workspace

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"

	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/yamlfile"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

var (
	format = yamlfile.Format{
		Name: "Workspace", IfEmpty: "to clear every setting, write {}", PlainSpaces: true,
		MaxSize:  MaxSize,
		MaxNodes: MaxSize / 3, // Format spends more than three bytes on each.
	}
	repositoryKeys = []string{"image", "packages", "setup", "setup_inputs", "test", "variables", "services", "memory", "cpus", "processes"}
	projectKeys    = slices.Concat(repositoryKeys, []string{"allow", "read", "repositories"})
	serviceKeys    = []string{"image", "command", "variables", "port", "ready", "memory"}
)

// Parse returns a copy of a Project in which a file's Workspaces replace its own and its
// repositories'. Its error is always [yamlfile.Problems].
func Parse(source []byte, project *v1.Project) (*v1.Project, error) {
	file, project := &yamlfile.Reader{}, proto.CloneOf(project)
	for _, repository := range project.GetRepositories() {
		repository.Workspace = nil
	}
	if root, ok := file.Open(source, format); ok {
		project.Workspace = readWorkspace(file, root, ofProject, project.GetRepositories())
	}
	if file.Failures() == 0 && len(Format(project)) > MaxSize {
		file.Fail(1, "%v", errTooLarge)
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	return project, nil
}

func readWorkspace(file *yamlfile.Reader, parent field, whose owner, repositories []*v1.Repository) *v1.Workspace {
	w, s := &v1.Workspace{}, newSection(file, parent)
	for _, f := range s.Fields(parent) {
		switch f.Key {
		case "image":
			w.Image = s.text("image", f)
		case "packages":
			w.Packages = s.list("packages", f)
		case "setup":
			w.SetupCommand = s.text("setup_command", f)
		case "setup_inputs":
			w.SetupInputs = s.list("setup_inputs", f)
		case "test":
			w.TestCommand = s.text("test_command", f)
		case "variables":
			w.Variables = s.variables("variables", f)
		case "services":
			w.Services = s.services(f)
		case "memory":
			w.MemoryBytes = number(s, "memory_bytes", f, human.ParseBytes)
		case "cpus":
			w.Cpus = number(s, "cpus", f, human.ParseCPUs)
		case "processes":
			w.Processes = number(s, "processes", f, human.ParseSmallCount)
		case "allow":
			w.AllowedHosts = s.list("allowed_hosts", f)
		case "read":
			w.ReadableRepositories = s.list("readable_repositories", f)
		default:
			switch {
			case whose == ofRepository:
				s.Unknown(f, repositoryKeys)
			case f.Key == "repositories":
				readRepositories(file, f, repositories)
			default:
				s.Unknown(f, projectKeys)
			}
		}
	}
	s.report(tidy(w, whose))
	return w
}

func readRepositories(file *yamlfile.Reader, parent field, repositories []*v1.Repository) {
	names := make([]string, len(repositories))
	for i, repository := range repositories {
		names[i] = strings.ToLower(repository.GetName())
	}
	for _, f := range file.Fields(parent) {
		w := readWorkspace(file, f, ofRepository, nil)
		if i := slices.Index(names, f.Key); i >= 0 {
			repositories[i].Workspace = unlessEmpty(w)
		} else {
			file.Fail(f.Line, "the Project has no repository %s; %s", yamlfile.Quote(f.Key), yamlfile.Advise(f.Key, names))
		}
	}
}

func (s *section) services(parent field) []*v1.Service {
	s.places["services"] = parent
	var services []*v1.Service
	for i, f := range s.Fields(parent) {
		path, before := index("services", i), s.Failures()
		s.places[path] = f
		services = append(services, s.service(path, f))
		// What it seems to lack is most likely the key or value that was not understood.
		s.unclear[path] = s.Failures() > before
	}
	return services
}

func (s *section) service(path string, parent field) *v1.Service {
	service := &v1.Service{Name: parent.Key}
	if parent.Value.Kind == yaml.ScalarNode {
		service.Image = s.text(path+".image", parent)
		return service
	}
	for _, f := range s.Fields(parent) {
		switch f.Key {
		case "image":
			service.Image = s.text(path+".image", f)
		case "command":
			service.Command = s.text(path+".command", f)
		case "variables":
			service.Variables = s.variables(path+".variables", f)
		case "port":
			service.Port = number(s, path+".port", f, parsePort)
		case "ready":
			service.ReadyCommand = s.text(path+".ready_command", f)
		case "memory":
			service.MemoryBytes = number(s, path+".memory_bytes", f, human.ParseBytes)
		default:
			s.Unknown(f, serviceKeys)
		}
	}
	return service
}

func parsePort(text string) (int32, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, errors.New("give the one port that the service listens on, from 1 to 65535")
	}
	return int32(port), nil
}
