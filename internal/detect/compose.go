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
	// sideImage matches what serves people and not tests: consoles, dashboards and proxies.
	sideImage = regexp.MustCompile(`adminer|pgadmin|pgweb|phpmyadmin|commander|insight|mongo-express|kibana|dashboard|kafdrop|[-_]ui$|console|` +
		`grafana|prometheus|exporter|portainer|watchtower|dozzle|flower|nginx|traefik|caddy`)
	portMapping = regexp.MustCompile(`^(?:(?:.*:)?(\d*):)?(\d{1,5})(?:/tcp)?$`)
	portOption  = regexp.MustCompile(`(?:^|\s)(?:--port[= ]|-p |port=)(\d{1,5})\b`)
)

// services come from the dev container's Compose files, or else from the first file that has any.
func (s *survey) services(c devcontainer, dirs []string) []*v1.Service {
	if services := s.composeServices(c.compose, c.Service); len(services) > 0 {
		return services
	}
	for _, dir := range slices.Concat([]string{"."}, dirs, []string{"docker"}) {
		for _, variant := range []string{".test", "-test", "", ".dev", "-dev"} {
			file := s.composeFile(dir, variant)
			if file == "" || file == c.compose.file {
				continue
			}
			files := []string{file}
			if variant == "" {
				files = present(file, s.composeFile(dir, ".override"))
			} else if project := s.compose(file); slices.ContainsFunc(slices.Collect(maps.Values(project.services)), composeService.partial) {
				files = present(s.composeFile(dir, ""), file)
			}
			if services := s.composeServices(s.compose(files...), ""); len(services) > 0 {
				return services
			}
		}
	}
	return nil
}

// partial reports whether this only overrides a service of another file.
func (a composeService) partial() bool { return a.Image == "" && a.Build == nil }

func (s *survey) composeFile(dir, variant string) string {
	return s.first(dir, "compose"+variant+".yaml", "compose"+variant+".yml", "docker-compose"+variant+".yaml", "docker-compose"+variant+".yml")
}

// composeServices converts all but own, which the sandbox stands in for.
func (s *survey) composeServices(p composeProject, own string) (services []*v1.Service) {
	built := map[string]bool{}
	for _, service := range p.services {
		built[service.Image] = built[service.Image] || service.Build != nil
	}
	var names []string
	skipped := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(p.services)) {
		if name == own {
			continue
		}
		reason := p.reasonToSkip(p.services[name], built)
		if reason == "" && len(services) == maxServices {
			reason = "past the limit of " + strconv.Itoa(maxServices) + " services"
		}
		if reason == "" {
			service, notes := s.composeService(p, name)
			if reason = clash(service, services); reason == "" {
				services, names = append(services, service), append(names, service.GetName())
				for _, note := range notes {
					s.note("The service %s %s.", service.GetName(), note)
				}
				continue
			}
		}
		skipped[reason] = append(skipped[reason], name)
	}
	if len(names) > 0 {
		s.note("The services come from %s: %s. Tests reach each at localhost, or by its name.", p.file, strings.Join(names, ", "))
	}
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		s.note("Left out of %s, as %s: %.200s.", p.file, reason, strings.Join(skipped[reason], ", "))
	}
	return services
}

func (p composeProject) reasonToSkip(service composeService, built map[string]bool) string {
	image, _ := expand(service.Image, p.dotenv)
	repository := repositoryOf(image)
	mounts := func(sources ...string) bool {
		return slices.ContainsFunc(service.Volumes, func(volume string) bool {
			source, _, _ := strings.Cut(volume, ":")
			return slices.Contains(sources, path.Clean(source))
		})
	}
	switch _, known := presetFor(repository); {
	case service.Build != nil, service.Image != "" && built[service.Image], !known && mounts(".", "..", "../..", "$PWD", "${PWD}"):
		return "built from the repository or running its code"
	case len(service.Profiles) > 0:
		return "started only with a profile"
	case repository == "":
		return "naming no image that can be pulled"
	case sideImage.MatchString(repository):
		return "a console or a proxy, which tests rarely need"
	case mounts("/var/run/docker.sock"):
		return "needing Docker"
	case !service.Entrypoint.empty():
		return "replacing the image's entrypoint, which a service cannot"
	case !known && len(service.DependsOn) > 0 && len(service.Ports)+len(service.Expose) == 0:
		return "a job or a worker with no port"
	}
	return ""
}

// clash says why a service cannot share a loopback with the others.
func clash(service *v1.Service, others []*v1.Service) string {
	for _, other := range others {
		if other.GetName() == service.GetName() || service.GetPort() != 0 && other.GetPort() == service.GetPort() {
			return "having the port or the name of " + other.GetName()
		}
	}
	return ""
}

// composeService returns notes that each continue "The service NAME".
func (s *survey) composeService(p composeProject, name string) (_ *v1.Service, notes []string) {
	from := p.services[name]
	image, _ := expand(from.Image, p.dotenv)
	variables, missing := s.composeEnvironment(p, name)
	if len(missing) > 0 {
		notes = append(notes, "lacks "+strings.Join(missing, ", ")+", for which the repository has no value")
	}
	service := &v1.Service{Name: hostName(name), Image: image, Variables: s.fitVariables("The service "+name, variables)}
	if service.GetName() != strings.ToLower(name) {
		notes = append(notes, "is "+name+" in "+p.file+", which is not a host's name")
	}
	service.Command = s.fit("The command of "+name, p.shell(from.Command))
	if test := from.Healthcheck.Test; from.Healthcheck.Disable != "true" {
		service.ReadyCommand = s.fit("The health check of "+name, p.healthcheck(test))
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

	for _, volume := range from.Volumes {
		if source, target, _ := strings.Cut(volume, ":"); strings.Contains(target, "initdb") {
			notes = append(notes, "does not run the scripts in "+source+", since nothing is mounted: load them at the start of the test command")
		} else if strings.HasPrefix(source, ".") && s.has(path.Dir(p.file), source) {
			notes = append(notes, "does not get "+source+", since nothing is mounted: use variables, its command, or an image that holds the files")
		} else {
			notes = append(notes, "has no volumes, and starts empty in each sandbox")
		}
	}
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
	files := p.services[name].EnvFile
	for _, file := range files[:min(len(files), maxSteps)] {
		if !s.has(path.Dir(p.file), file) {
			missing = append(missing, "the variables in "+file)
		}
		maps.Copy(all, assignments(s.text(path.Join(path.Dir(p.file), file))))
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
	list := slices.Clone(command.list[:min(len(command.list), maxVariables)])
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

// composeBase returns the image that a service starts from, and the file that names it.
func (s *survey) composeBase(p composeProject, name string) (file string, _ base) {
	service := p.services[name]
	if service.Build == nil {
		image, _ := expand(service.Image, p.dotenv)
		return p.file, base{image: image}
	}
	args := map[string]string{}
	for name, value := range service.Build.Args {
		if value, missing := expand(value, p.dotenv); missing == "" {
			args[name] = value
		}
	}
	file = path.Join(path.Dir(p.file), service.Build.Context, cmp.Or(service.Build.Dockerfile, "Dockerfile"))
	return file, s.dockerfile(file, service.Build.Target, args)
}
