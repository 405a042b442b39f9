package workspace

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// manifests are the names of the files that say what a repository depends on, in whatever folder.
var manifests = strings.Fields(`
	go.mod go.sum go.work go.work.sum
	package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml pnpm-workspace.yaml bun.lock bun.lockb
	deno.json deno.lock .npmrc .yarnrc .yarnrc.yml .nvmrc .node-version
	pyproject.toml setup.py setup.cfg uv.lock poetry.lock pdm.lock Pipfile Pipfile.lock environment.yml .python-version
	Cargo.toml Cargo.lock rust-toolchain rust-toolchain.toml
	pom.xml maven-wrapper.properties gradle-wrapper.properties gradle.properties gradle.lockfile libs.versions.toml build.sbt
	Gemfile Gemfile.lock gems.rb gems.locked .ruby-version
	composer.json composer.lock mix.exs mix.lock pubspec.yaml pubspec.lock Package.swift Package.resolved
	packages.lock.json Directory.Packages.props global.json
	.tool-versions mise.toml .mise.toml`)

var (
	manifestPattern = regexp.MustCompile(`(?:(?:^|/)(?:[^/]*requirements[^/]*|requirements/[^/]+|constraints[^/]*)\.(?:txt|in)|\.(?:gradle|gradle\.kts|gemspec|csproj|fsproj)|(?:^|/)patches/[^/]+\.patch)$`)
	pathWord        = regexp.MustCompile(`[\pL\pN_./@+-]+`)
)

// Inputs returns a test for the files whose change calls for a new setup: manifests and lockfiles,
// the Workspace's own patterns, and files that its setup command names.
func Inputs(w *v1.Workspace) func(file string) bool {
	names := map[string]bool{}
	for _, name := range manifests {
		names[name] = true
	}
	for _, word := range pathWord.FindAllString(w.GetSetupCommand(), -1) {
		// By name alone, since the command may change folders.
		if names[path.Base(word)] = true; word == "make" {
			names["Makefile"] = true
		}
	}
	return func(file string) bool {
		return names[path.Base(file)] || manifestPattern.MatchString(file) ||
			slices.ContainsFunc(w.GetSetupInputs(), func(pattern string) bool {
				return doublestar.MatchUnvalidated(pattern, file) || doublestar.MatchUnvalidated(path.Join(pattern, "**"), file)
			})
	}
}

// Inputs is the same test for any repository in the Plan's sandboxes, which each setup command may read.
func (p *Plan) Inputs(repository string) func(file string) bool {
	_, own := Find([]*Plan{p}, repository)
	all := &v1.Workspace{SetupInputs: own.GetSetupInputs()}
	for _, r := range p.Repositories {
		all.SetupCommand += r.GetWorkspace().GetSetupCommand() + "\n"
	}
	return Inputs(all)
}
