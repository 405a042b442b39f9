package detect

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// sideImage matches what serves people and not tests: consoles, dashboards and proxies.
var sideImage = regexp.MustCompile(`adminer|pgadmin|pgweb|phpmyadmin|commander|insight|mongo-express|kibana|dashboard|kafdrop|[-_]ui$|console|` +
	`grafana|prometheus|exporter|portainer|watchtower|dozzle|flower|nginx|traefik|caddy`)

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
	var names, details []string
	skipped, converted := map[string][]string{}, 0
	for _, name := range slices.Sorted(maps.Keys(p.services)) {
		if name == own {
			continue
		}
		reason := p.reasonToSkip(p.services[name], built)
		if reason == "" && converted == maxServices {
			reason = "past the limit of " + strconv.Itoa(maxServices) + " services"
		}
		if reason == "" {
			converted++
			service, notes := s.composeService(p, name)
			if reason = clash(service, services); reason == "" {
				services, names = append(services, service), append(names, service.GetName())
				for _, note := range notes {
					details = append(details, service.GetName()+" "+note)
				}
				continue
			}
		}
		skipped[reason] = append(skipped[reason], name)
	}
	if len(names) > 0 {
		s.note("The services come from %s: %s. Each starts with no volumes, and tests reach it at localhost or by its name.", p.file, strings.Join(names, ", "))
	}
	for _, detail := range details {
		s.note("The service %s.", detail)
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
