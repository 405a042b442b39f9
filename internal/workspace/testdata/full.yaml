image: golang:1.26
packages:
  - libpq-dev
  - g++
setup: |
  go mod download
  if [ -f Makefile ]; then
  	make tools
  fi
setup_inputs:
  - deps/**/*.txt
test: go test ./...
variables:
  DATABASE_URL: postgres://postgres@db/postgres
  PORT: "0080"
  no_color: "true"
services:
  db:
    image: postgres:17
    command: postgres -c 'fsync=off'
    variables:
      POSTGRES_HOST_AUTH_METHOD: trust
    port: 5432
    ready: pg_isready
    memory: 1536m
  cache: redis:7
memory: 2g
cpus: 1.5
processes: 512
allow:
  - '*.example.com'
  - db.example.org:5432
read:
  - https://git.example.com/acme/library
repositories:
  Web:
    image: node:24
    test: npm test
