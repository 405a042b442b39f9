package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/detect"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// workspaceFieldOf maps each flag to its field of a Workspace.
var workspaceFieldOf = map[string]protoreflect.Name{
	"image": "image", "package": "packages", "setup": "setup_command", "setup-input": "setup_inputs", "test": "test_command",
	"var": "variables", "service": "services", "memory": "memory_bytes", "cpus": "cpus", "processes": "processes",
	"allow": "allowed_hosts", "read": "readable_repositories",
}

// workspaceFlags are the settings of one Workspace.
type workspaceFlags struct {
	set    *pflag.FlagSet
	values *v1.Workspace
	// Variables and services are set by name beside those that are there, unless "" has cleared them.
	clearsVariables, clearsServices bool
}

func newWorkspaceFlags(set *pflag.FlagSet) *workspaceFlags {
	w := &v1.Workspace{Variables: map[string]string{}}
	f := &workspaceFlags{set: set, values: w}
	set.StringVar(&w.Image, "image", "", "the sandbox's container `IMAGE`, which needs sh and git")
	set.StringSliceVar(&w.Packages, "package", nil, "the `NAME`s of system packages to install; repeat it for more")
	set.StringVar(&w.SetupCommand, "setup", "", "the shell `COMMAND` that installs dependencies")
	set.StringArrayVar(&w.SetupInputs, "setup-input", nil, "a `PATTERN` of more files whose change makes setup run again; repeat it for more")
	set.StringVar(&w.TestCommand, "test", "", "the shell `COMMAND` that runs the tests")
	set.Var(parsedFlag{"NAME=VALUE", f.addVariable}, "var", "an environment variable that is no secret; repeat it for more")
	set.Var(parsedFlag{"[NAME=]IMAGE", f.addService}, "service", "a server beside the sandbox, such as db=postgres:17; repeat it for more")
	set.Var(parsed(&w.MemoryBytes, "SIZE", human.ParseBytes), "memory", "the sandbox's memory, such as 2g")
	set.Var(parsed(&w.Cpus, "N", human.ParseCPUs), "cpus", "the sandbox's CPUs, such as 2 or 0.5")
	set.Var(parsed(&w.Processes, "N", human.ParseSmallCount), "processes", "the most processes in the sandbox")
	set.StringSliceVar(&w.AllowedHosts, "allow", nil, "the `HOST[:PORT]`s that sandboxes may reach; repeat it for more")
	set.StringSliceVar(&w.ReadableRepositories, "read", nil, "the `URL`s of other private repositories that sandboxes may fetch")
	return f
}

func (f *workspaceFlags) addVariable(text string) error {
	name, value, ok := strings.Cut(text, "=")
	switch {
	case text == "":
		f.clearsVariables = true
	case !ok:
		return errors.New("give NAME=VALUE")
	default:
		f.values.Variables[strings.TrimSpace(name)] = value
	}
	return checkTyped("it", text)
}

func (f *workspaceFlags) addService(text string) error {
	name, image, named := strings.Cut(text, "=")
	if !named {
		name, image = "", text
	}
	switch image = strings.TrimSpace(image); {
	case text == "":
		f.clearsServices = true
	case image == "":
		return errors.New("give an image, such as postgres:17 or db=postgres:17")
	default:
		f.values.Services = append(f.values.Services, detect.Service(strings.TrimSpace(name), image))
	}
	return checkTyped("it", text)
}

// changed returns the fields whose flags were given.
func (f *workspaceFlags) changed() []protoreflect.Name {
	var fields []protoreflect.Name
	for flag, field := range workspaceFieldOf {
		if f.set.Changed(flag) {
			fields = append(fields, field)
		}
	}
	return fields
}

// adds reports whether the result depends on what the Workspace has.
func (f *workspaceFlags) adds() bool { return f.set.Changed("var") || f.set.Changed("service") }

// apply returns a Workspace, which may be nil, with the values given.
func (f *workspaceFlags) apply(before *v1.Workspace) *v1.Workspace {
	w := &v1.Workspace{}
	proto.Merge(w, before)
	message := w.ProtoReflect()
	for _, name := range f.changed() {
		if kept := name == "variables" && !f.clearsVariables || name == "services" && !f.clearsServices; !kept {
			message.Clear(message.Descriptor().Fields().ByName(name))
		}
	}
	w.Services = slices.DeleteFunc(w.GetServices(), func(old *v1.Service) bool {
		return slices.ContainsFunc(f.values.GetServices(), func(s *v1.Service) bool { return strings.EqualFold(s.GetName(), old.GetName()) })
	})
	proto.Merge(w, f.values)
	return w
}
