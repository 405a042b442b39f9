package detect

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

var (
	portMapping = regexp.MustCompile(`^(?:(?:.*:)?(\d*):)?(\d{1,5})(?:/tcp)?$`)
	portOption  = regexp.MustCompile(`(?:^|\s)(?:--port[= ]|-p |port=)(\d{1,5})\b`)
)

// composeService returns notes that each continue "The service NAME".
func (s *survey) composeService(p composeProject, name string) (_ *v1.Service, notes []string) {
	from := p.services[name]
	image, _ := expand(from.Image, p.dotenv)
	variables, missing := s.composeEnvironment(p, name)
	if len(missing) > 0 {
		notes = append(notes, "lacks "+strings.Join(missing, ", ")+", for which the repository has no value")
	}
	service := &v1.Service{Name: hostName(name), Image: image, Variables: s.fitVariables("The service "+name, variables, settingName)}
	if service.GetName() != strings.ToLower(name) {
		notes = append(notes, "is "+name+" in "+p.file+", which it cannot be called here")
	}
	service.Command = s.fit("The command of "+name, p.shell(from.Command))
	if _, err := shellquote.Split(service.GetCommand()); err != nil {
		service.Command, notes = "", append(notes, "lacks its command, which has an open quote")
	}
	if from.Healthcheck.Disable != "true" {
		service.ReadyCommand = s.fit("The health check of "+name, p.healthcheck(from.Healthcheck.Test))
	}
	for _, volume := range from.Volumes {
		source, target, _ := strings.Cut(volume, ":")
		if target, _, _ = strings.Cut(target, ":"); !strings.HasPrefix(source, ".") || !s.has(path.Dir(p.file), source) || target == "" {
			continue // data, which a service starts without
		}
		if strings.Contains(service.GetReadyCommand(), target) {
			service.ReadyCommand = ""
		}
		if strings.Contains(target, "initdb") {
			notes = append(notes, "does not run "+source+", since nothing is mounted: load it at the start of the test command")
		} else {
			notes = append(notes, "does not get "+source+", since nothing is mounted: use variables, its command, or an image that holds the files")
		}
	}

	preset, _ := presetFor(repositoryOf(image))
	service.Port = parsePort(cmp.Or(find(portOption, service.GetCommand()), variables["PGPORT"], variables["MYSQL_TCP_PORT"]))
	for _, port := range slices.Concat(from.Ports, from.Expose) {
		port, _ = expand(port, p.dotenv)
		if match := portMapping.FindStringSubmatch(port); match != nil {
			if service.Port = cmp.Or(service.GetPort(), preset.port, parsePort(match[2])); match[1] != "" && match[1] != match[2] {
				notes = append(notes, "listens on port "+match[2]+" and not "+match[1]+", since ports are not mapped: point the tests there")
			}
		}
	}
	preset.complete(service)
	return service, notes
}

func parsePort(text string) int32 {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int32(port)
}

// composeEnvironment also names the variables whose values would come from outside the repository.
func (s *survey) composeEnvironment(p composeProject, name string) (variables map[string]string, missing []string) {
	all := mapping{}
	for _, file := range firstListed(s, "files of variables for "+name, p.services[name].EnvFile) {
		if !s.has(path.Dir(p.file), file) {
			missing = append(missing, "the variables in "+file)
		}
		maps.Copy(all, assignments(s.script(path.Join(path.Dir(p.file), file))))
	}
	variables, all = map[string]string{}, all.with(p.services[name].Environment)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		// Compose's secrets are files that are not there.
		if value, unset := expand(all[name], p.dotenv); unset != "" || strings.HasPrefix(value, "/run/secrets/") {
			missing = append(missing, name)
		} else if variables[name] = value; len(variables) > maxVariables {
			break
		}
	}
	return variables, missing
}

func (p composeProject) shell(command words) string {
	text, _ := expand(strings.TrimSpace(command.text), p.dotenv)
	list := slices.Clone(command.list)
	for i, word := range list {
		list[i], _ = expand(word, p.dotenv)
	}
	return text + shellquote.Join(list...)
}

func (p composeProject) healthcheck(test words) string {
	switch {
	case len(test.list) == 0:
	case test.list[0] == "CMD-SHELL":
		test = words{text: strings.Join(test.list[1:], " ")}
	default: // CMD, or NONE alone
		test.list = test.list[1:]
	}
	// With a word missing it could never pass.
	if _, missing := expand(test.text+" "+strings.Join(test.list, " "), p.dotenv); missing != "" {
		return ""
	}
	return p.shell(test)
}
