package detect

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// A preset is what a family of images needs to start, and how to see that it has.
type preset struct {
	images         *regexp.Regexp
	port           int32
	command, ready string
	memory         int64
	// settings are variables that it gets in any case, and variables those that let anyone in.
	settings, variables map[string]string
	// unless matches the variables that make the latter needless, or would be overruled by them.
	unless *regexp.Regexp
}

// A database lets anyone in, since only its own sandbox can reach it. Postgres and MySQL take no
// TCP connections while they set themselves up; Mongo does, from a server that it then stops.
var presets = []preset{
	{
		images: family(`postgres|postgis|pgvector|timescaledb(-ha)?`), port: 5432, ready: "pg_isready -h 127.0.0.1",
		variables: map[string]string{"POSTGRES_HOST_AUTH_METHOD": "trust"}, unless: regexp.MustCompile(`^POSTGRES_PASSWORD$`),
	},
	{
		images: family(`mysql|mysql-server|mariadb|percona|percona-server`), port: 3306,
		variables: map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes"}, unless: regexp.MustCompile(`ROOT_PASSWORD`),
	},
	{images: family(`redis|redis-stack(-server)?|valkey|keydb`), port: 6379},
	{
		images: family(`mongo`), port: 27017,
		ready: "test ! -e ${TMPDIR:-/tmp}/docker-entrypoint-temp-mongod.pid && $(command -v mongosh || command -v mongo) --quiet --eval 1",
	},
	{images: family(`memcached`), port: 11211},
	{images: family(`rabbitmq`), port: 5672},
	{images: family(`nats`), port: 4222},
	{images: family(`mailpit|mailhog`), port: 1025},
	{images: family(`minio`), port: 9000, command: "server /data"},
	{
		images: family(`clickhouse|clickhouse-server`), port: 8123, memory: 2 << 30,
		variables: map[string]string{"CLICKHOUSE_SKIP_USER_SETUP": "1"}, unless: regexp.MustCompile(`^CLICKHOUSE_(USER|PASSWORD)$`),
	},
	{
		images: family(`elasticsearch`), port: 9200, memory: 2 << 30,
		settings: map[string]string{"discovery.type": "single-node", "xpack.security.enabled": "false"},
	},
	{
		images: family(`opensearch`), port: 9200, memory: 2 << 30, settings: map[string]string{"discovery.type": "single-node"},
		variables: map[string]string{"DISABLE_SECURITY_PLUGIN": "true"}, unless: regexp.MustCompile(`ADMIN_PASSWORD$`),
	},
}

func family(names string) *regexp.Regexp { return regexp.MustCompile(`(^|/)(` + names + `)$`) }

// Service returns a service with what its image is known to need in order to start and be seen
// ready. An empty name is taken from the image.
func Service(name, image string) *v1.Service {
	repository := repositoryOf(image)
	service := &v1.Service{Name: cmp.Or(name, hostName(path.Base(repository))), Image: image}
	preset, _ := presetFor(repository)
	preset.complete(service)
	return service
}

func presetFor(repository string) (_ preset, known bool) {
	for _, p := range presets {
		if p.images.MatchString(repository) {
			return p, true
		}
	}
	return preset{}, false
}

// complete fills in what a service does not set.
func (p preset) complete(service *v1.Service) {
	service.Port, service.Command, service.MemoryBytes = cmp.Or(service.GetPort(), p.port), cmp.Or(service.GetCommand(), p.command), p.memory
	if service.GetPort() == p.port {
		service.ReadyCommand = cmp.Or(service.GetReadyCommand(), p.ready)
	}
	wanted := mapping{}.with(p.settings).with(p.variables)
	for name, value := range service.GetVariables() {
		if p.unless != nil && p.unless.MatchString(name) && value != "" {
			wanted = p.settings
		}
	}
	if len(wanted) > 0 && len(wanted)+len(service.GetVariables()) <= maxVariables {
		service.Variables = wanted.with(service.GetVariables())
	}
}

var notInHostName = regexp.MustCompile(`[^a-z0-9_-]+`)

func hostName(name string) string {
	const maxLength = 63
	name = notInHostName.ReplaceAllString(strings.ToLower(name), "-")
	if name = strings.Trim(name[:min(len(name), maxLength)], "-"); name == "localhost" || name == "sandbox" {
		return name + "-service"
	}
	return cmp.Or(name, "service")
}
