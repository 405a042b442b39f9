package detect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/detect"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

const pgReady = "pg_isready -h 127.0.0.1"

var trust = map[string]string{"POSTGRES_HOST_AUTH_METHOD": "trust"}

func TestComposeService(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		yaml string
		want *v1.Service
		note string
	}{
		"defaults": {"{image: postgres}", &v1.Service{Image: "postgres", Port: 5432, ReadyCommand: pgReady, Variables: trust}, "come from compose.yaml: db"},
		"mapping": {
			`{image: "postgres:${PG:-17}", environment: {POSTGRES_PASSWORD: 0123, A: true, B: "${FROM_FILE}", C: "$$x ${X:-${Y-deep}}", D: null}}`,
			&v1.Service{Image: "postgres:17", Port: 5432, ReadyCommand: pgReady, Variables: map[string]string{"POSTGRES_PASSWORD": "0123", "A": "true", "B": "a b", "C": "$x deep"}},
			"lacks D",
		},
		"list": {
			`{image: "acme/queue", environment: [A=b=c, EMPTY=, FROM_FILE], env_file: .env, expose: [7000]}`,
			&v1.Service{Image: "acme/queue", Port: 7000, Variables: map[string]string{"A": "b=c", "EMPTY": "", "FROM_FILE": "a b"}}, "",
		},
		"password from outside": {
			`{image: postgres, environment: {POSTGRES_PASSWORD: "${PASSWORD:?}", POSTGRES_PASSWORD_FILE: /run/secrets/p}}`,
			&v1.Service{Image: "postgres", Port: 5432, ReadyCommand: pgReady, Variables: trust}, "lacks POSTGRES_PASSWORD, POSTGRES_PASSWORD_FILE",
		},
		"dotted names": {
			`{image: elasticsearch, environment: [discovery.type=multi-node, cluster.name=a]}`,
			&v1.Service{Image: "elasticsearch", Port: 9200, MemoryBytes: 2 << 30, Variables: map[string]string{"discovery.type": "multi-node", "cluster.name": "a", "xpack.security.enabled": "false"}}, "",
		},
		"published port": {`{image: redis, ports: ["127.0.0.1:${PORT:-6380}:6379/tcp"]}`, &v1.Service{Image: "redis", Port: 6379}, "listens on port 6379 and not 6380"},
		"long port":      {`{image: acme/queue, ports: [{target: 80, published: 8080}]}`, &v1.Service{Image: "acme/queue", Port: 80}, "port 80 and not 8080"},
		"moved port": {
			`{image: redis, command: [redis-server, --port, 7000, --save, ""], healthcheck: {test: [CMD, redis-cli, -p, 7000, ping]}}`,
			&v1.Service{Image: "redis", Port: 7000, Command: "redis-server --port 7000 --save ''", ReadyCommand: "redis-cli -p 7000 ping"}, "",
		},
		"shell check": {`{image: redis, healthcheck: {test: [CMD-SHELL, "ping $$HOST | grep a"]}}`, &v1.Service{Image: "redis", Port: 6379, ReadyCommand: "ping $HOST | grep a"}, ""},
		"no check":    {`{image: redis, healthcheck: {test: ping, disable: true}}`, &v1.Service{Image: "redis", Port: 6379}, ""},
		"mounted check": {
			`{image: redis, healthcheck: {test: /checks/a.sql}, volumes: ["./db:/checks:ro", "data:/data"]}`, &v1.Service{Image: "redis", Port: 6379}, "does not get ./db",
		},
		"init scripts": {
			`{image: postgres, volumes: [{type: bind, source: ./db, target: /docker-entrypoint-initdb.d}]}`,
			&v1.Service{Image: "postgres", Port: 5432, ReadyCommand: pgReady, Variables: trust}, "does not run ./db",
		},
		"merged":     {`{<<: *shared, command: redis-server}`, &v1.Service{Image: "valkey/valkey", Port: 6379, Command: "redis-server"}, ""},
		"open quote": {`{image: redis, command: "a 'b"}`, &v1.Service{Image: "redis", Port: 6379}, "open quote"},
	} {
		t.Run(name, func(t *testing.T) {
			w, notes := propose(t, files{
				"compose.yaml": "x-shared: &shared {image: valkey/valkey}\nservices:\n  db: " + c.yaml, ".env": "# ours\nFROM_FILE=\"a b\" # why\n", "db/a.sql": "",
			})
			require.Len(t, w.GetServices(), 1, notes)
			c.want.Name = "db"
			assert.Equal(t, c.want.String(), w.GetServices()[0].String())
			assert.Contains(t, notes, c.note)
		})
	}
}

func TestComposeKeepsOnlyWhatTestsUse(t *testing.T) {
	t.Parallel()
	w, notes := propose(t, files{"docker-compose.yml": `
services:
  app: {build: ., image: acme/app}
  worker: {image: acme/app}
  web: {image: node, volumes: [".:/app"]}
  debug: {image: redis, profiles: [debug]}
  admin: {image: dpage/pgadmin4}
  seed: {image: acme/seed, depends_on: {db: {condition: service_healthy}}}
  buckets: {image: minio/mc, entrypoint: sh}
  cloud: {image: acme/cloud, volumes: ["/var/run/docker.sock:/var/run/docker.sock"]}
  unnamed: {image: "${IMAGE}"}
  db: {image: postgres}
  db2: {image: postgres}
  My_Cache.1: {image: redis}
`})
	var names []string
	for _, service := range w.GetServices() {
		names = append(names, service.GetName())
	}
	assert.Equal(t, []string{"my_cache-1", "db"}, names)
	for _, want := range []string{"code: app, web, worker", "profile: debug", "need: admin", "no port: seed", "cannot: buckets", "Docker: cloud", "pulled: unnamed", "of db: db2"} {
		assert.Contains(t, notes, want)
	}
}

func TestWhichComposeFile(t *testing.T) {
	t.Parallel()
	redis := func(tag string) string { return "services: {db: {image: 'redis:" + tag + "'}}" }
	for name, f := range map[string]files{
		"for tests":      {"compose.yaml": redis("no"), "docker-compose.test.yml": redis("yes")},
		"partial":        {"compose.yaml": redis("yes"), "compose.test.yaml": "services: {db: {command: a}}"},
		"override":       {"compose.yaml": redis("no"), "compose.override.yaml": redis("yes")},
		"next with any":  {"compose.yaml": "services: {app: {build: .}}", "compose.dev.yml": redis("yes")},
		"by a manifest":  {"api/go.mod": "", "api/compose.yml": redis("yes")},
		"after a broken": {"compose.yaml": "services: [", "docker/compose.yml": redis("yes")},
	} {
		w, _ := propose(t, f)
		require.Len(t, w.GetServices(), 1, name)
		assert.Equal(t, "redis:yes", w.GetServices()[0].GetImage(), name)
	}
}

func TestService(t *testing.T) {
	t.Parallel()
	for _, want := range []*v1.Service{
		{Name: "postgres", Image: "postgres:17", Port: 5432, ReadyCommand: pgReady, Variables: trust},
		{Name: "pgvector", Image: "images.example.com:5000/pgvector/pgvector:pg17", Port: 5432, ReadyCommand: pgReady, Variables: trust},
		{Name: "mariadb", Image: "mariadb", Port: 3306, Variables: map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes"}},
		{Name: "minio", Image: "minio/minio", Port: 9000, Command: "server /data"},
		{Name: "not-postgres", Image: "acme/not-postgres"},
	} {
		assert.Equal(t, want.String(), detect.Service("", want.GetImage()).String())
	}
	detect.Service("db", "postgres").Variables["CHANGED"] = "by a caller"
	assert.Equal(t, "db", detect.Service("db", "postgres").GetName())
	assert.Equal(t, trust, detect.Service("db", "postgres").GetVariables())
}
