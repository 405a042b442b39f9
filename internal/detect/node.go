package detect

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// nodeTags are the releases with long-term support, in order of choice.
	nodeTags = []string{"24", "22", "20", "26", "18", "16", "14"}
	nodeLTS  = regexp.MustCompile(`(?i)^lts(?:[/-](\*|latest))?$`)
	// nodeCodeName matches nvm's lts/iron, which is the tag iron.
	nodeCodeName   = regexp.MustCompile(`(?i)^lts[/-]([a-z]{3,12})$`)
	packageManager = regexp.MustCompile(`^(npm|pnpm|yarn|bun)@(\d{1,3}(?:\.\d{1,3}){0,2}(?:-[a-z]{1,10}\.\d{1,3})?)?`)
	pnpmLock       = regexp.MustCompile(`lockfileVersion: ['"]?(\d+\.\d+)`)
	// pnpmFor gives the release that writes an older lockfile.
	pnpmFor     = map[string]string{"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8"}
	callsDocker = regexp.MustCompile(`(?:^|[\s;&|(])(?:docker|docker-compose|podman)\s`)
	usesBrowser = regexp.MustCompile(`\b(playwright|cypress|karma)\b`)
	scriptName  = regexp.MustCompile(`[\w:.-]+`)
)

func (s *survey) node(dir string) stack {
	manifest := s.first(dir, "package.json")
	if manifest == "" {
		return stack{}
	}
	// Old packages have fields of every shape, so each is looked up alone.
	raw, _ := decode[json.RawMessage](s, manifest, parseJSON)
	pkg := gjson.ParseBytes(raw)
	st := stack{manifests: []string{manifest}}
	s.nodeImage(&st, dir, pkg)
	manager := s.nodeSetup(&st, dir, pkg.Get("packageManager").Str)

	scripts := pkg.Get("scripts").Map()
	if test := scripts["test"].Str; strings.TrimSpace(test) == "" || strings.Contains(test, "no test specified") {
		st.test = s.nodeTestWithoutScript(dir, manager, pkg)
		return st
	}
	st.test = manager + " test"
	if manager == "bun" {
		st.test = "bun run test" // without "run" it ignores the script
	}
	runs := testScripts(scripts)
	if callsDocker.MatchString(runs) {
		s.docker = append(s.docker, "the test script in "+manifest+" calls it")
	}
	if tool := find(usesBrowser, runs); tool != "" {
		st.notes = append(st.notes, "The test script runs "+tool+", which needs a browser: install one in the packages or the setup command.")
	}
	return st
}

func (s *survey) nodeTestWithoutScript(dir, manager string, pkg gjson.Result) string {
	switch {
	case manager == "bun":
		return "bun test"
	case manager == "pnpm" && strings.Contains(s.text(s.first(dir, "pnpm-workspace.yaml")), "packages:"):
		return "pnpm --recursive test"
	case !pkg.Get("workspaces").Exists():
		return ""
	case manager == "yarn" && s.has(dir, ".yarnrc.yml"):
		return "yarn workspaces foreach --all run test"
	}
	return "npm test --workspaces --if-present" // Yarn 1 would fail on a package that has no tests
}

// testScripts returns the text of the test script, its hooks, and the scripts that those name.
func testScripts(scripts map[string]gjson.Result) string {
	var text strings.Builder
	for names, i := []string{"pretest", "test", "posttest"}, 0; i < len(names); i++ {
		if script := scripts[names[i]].Str; script != "" {
			delete(scripts, names[i])
			text.WriteString(script + "\n")
			names = append(names, scriptName.FindAllString(script, -1)...)
		}
	}
	return text.String()
}

func (s *survey) nodeImage(st *stack, dir string, pkg gjson.Result) {
	p := cmp.Or(s.pinned(dir, []string{".nvmrc", ".node-version"}, "node", "nodejs"), pin{pkg.Get("volta.node").Str, st.manifests[0]})
	switch name := find(nodeCodeName, p.version); {
	case nodeLTS.MatchString(p.version):
		st.image, st.imageReason = "node:lts", "for the version in "+p.file
	case name != "":
		st.image, st.imageReason = "node:"+strings.ToLower(name), "for the version in "+p.file
	case p.version == "node":
		st.image, st.imageReason = "node:current", "for the version in "+p.file
	case !st.usePin("node", p):
		st.useRange("node", pin{pkg.Get("engines.node").Str, st.manifests[0]}, nodeTags...)
	}
}

// nodeSetup returns the package manager. It comes from npm, since not every image has Corepack,
// and --force replaces the Yarn that some have.
func (s *survey) nodeSetup(st *stack, dir, declared string) (manager string) {
	locks := map[string]string{
		"pnpm": s.first(dir, "pnpm-lock.yaml"), "yarn": s.first(dir, "yarn.lock"),
		"bun": s.first(dir, "bun.lock", "bun.lockb"), "npm": s.first(dir, "package-lock.json", "npm-shrinkwrap.json"),
	}
	var version string
	if match := packageManager.FindStringSubmatch(declared); match != nil {
		manager, version = match[1], match[2]
	}
	for _, name := range []string{"pnpm", "yarn", "bun", "npm"} {
		if manager == "" && locks[name] != "" {
			manager = name
		}
	}
	manager = cmp.Or(manager, "npm")
	lock := locks[manager]

	tool, locked := manager+"@"+cmp.Or(version, "1"), manager+" install --frozen-lockfile"
	switch {
	case manager == "npm":
		tool, locked = "", "npm ci"
	case manager == "pnpm" && version == "":
		tool = "pnpm@" + cmp.Or(pnpmFor[find(pnpmLock, s.head(lock))], "10")
	case manager == "yarn" && version == "" && s.has(dir, ".yarnrc.yml"), manager == "yarn" && version != "" && !strings.HasPrefix(version+".", "1."):
		tool, locked = "@yarnpkg/cli-dist@"+cmp.Or(version, "4"), "yarn install --immutable"
		if strings.Contains(s.text(s.first(dir, ".yarnrc.yml")), "yarnPath:") {
			tool = "yarn@1" // which hands over to the repository's own copy
		}
	}
	if tool != "" {
		st.setup = []string{"npm install --global --force " + tool}
	}
	if lock == "" {
		st.setup = append(st.setup, manager+" install")
	} else {
		st.setup, st.manifests = append(st.setup, locked), append(st.manifests, lock)
	}
	return manager
}
