package workspace

import (
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/devboxes/devboxes/internal/yamlfile"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// hostLabel allows underscores, as Compose does.
var hostLabel = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_-]*[a-z0-9_])?$`)

func (c *checker) services(services []*v1.Service) {
	taken, ports := map[string]bool{}, map[int32]string{}
	for i, s := range services {
		path := index("services", i)
		s.Name = strings.ToLower(strings.TrimSpace(s.GetName()))
		switch name := yamlfile.Quote(s.GetName()); {
		case !hostLabel.MatchString(s.GetName()):
			c.fail(path, "%s cannot name a service, as it is also a host name; use letters, digits, underscores and inner dashes", name)
		case s.GetName() == "localhost" || s.GetName() == "sandbox":
			c.fail(path, "%s already names the sandbox itself; give the service another name", name)
		case taken[s.GetName()]:
			c.fail(path, "two services are named %s; give each a name of its own", name)
		}
		if other := ports[s.GetPort()]; other != "" && s.GetPort() != 0 {
			c.fail(path+".port", "the services %s and %s both have the port %d, and they share a loopback; move one", yamlfile.Quote(other), yamlfile.Quote(s.GetName()), s.GetPort())
		}
		taken[s.GetName()], ports[s.GetPort()] = true, s.GetName()
		c.service(path, s)
	}
}

func (c *checker) service(path string, s *v1.Service) {
	c.value(path+".image", &s.Image, tidyImage)
	c.command(path+".command", &s.Command)
	c.command(path+".ready_command", &s.ReadyCommand)
	c.variables(path+".variables", s.GetVariables(), settingName)

	switch name := yamlfile.Quote(s.GetName()); {
	case s.GetImage() != "":
		if _, err := shellquote.Split(s.GetCommand()); err != nil {
			c.fail(path+".command", "the command of the service %s does not split into words (%s); close its quotes", name, strings.ToLower(err.Error()))
		}
	case s.GetCommand() == "":
		c.fail(path, "the service %s has nothing to run; give it an image or a command", name)
	case s.GetPort() == 0 && s.GetReadyCommand() == "":
		c.fail(path, "nothing says when the service %s is ready; give it a port or a ready command", name)
	case s.GetMemoryBytes() != 0:
		c.fail(path+".memory_bytes", "the service %s has no image, so it uses the sandbox's memory; set that instead", name)
	}
}
