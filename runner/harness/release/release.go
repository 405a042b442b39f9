// Package release keeps the pinned copies of other agents' programs on a Runner's machine.
package release

import (
	"fmt"
	"path"

	"github.com/devboxes/devboxes/internal/blueprint"
)

// The pinned versions. The digests below are their packages' dist.integrity.
const (
	claudeCodeVersion = "2.1.358"
	codexVersion      = "0.177.3"
)

// Platform is what a sandbox can run.
type Platform struct {
	// Arch is amd64 or arm64.
	Arch string
	// Musl says that the C library is musl, and not glibc.
	Musl bool
}

// A Release is one of a maker's own npm packages.
type Release struct {
	// Harness is the program's name in a Blueprint.
	Harness          string
	Package, Version string
	// Integrity is the archive's digest, as npm writes it.
	Integrity string
	// Root is the archive's folder that holds Files, of which the first is the program.
	Root  string
	Files []string
}

// For returns the Release of a harness for a Platform, if there is one.
func For(harness string, on Platform) (Release, bool) {
	r, ok := pinned[harness][on]
	return r, ok
}

var pinned = map[string]map[Platform]Release{
	blueprint.ClaudeCode: {
		{"amd64", false}: claudeCode("x64", "hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA=="),
		{"arm64", false}: claudeCode("arm64", "Ygp6cwBQruDgABJMGuNqU9vzBke06TY2XnS6TWr+7LgQfiKSBwqrrTFmKCICdVQRZIw1+Z8OToxAMqvUq+caEg=="),
		{"amd64", true}:  claudeCode("x64-musl", "4tCEWyxuCRkLzTjMtkGpLcbHZPBKBbZ0Wv/EgXGQEln1CGYOmo1Vv6lJ50dzXUAMryX0qF7YQp/BMDDna7eqxA=="),
		{"arm64", true}:  claudeCode("arm64-musl", "5Pep2fW9+VIUCm02ZZGPMealGtbLFRvCQQFboxEml0q3SxGb4UXFzBtRb5LKW27aqBVRjmW40K/06P6ADmOGdA=="),
	},
	// Codex is linked statically.
	blueprint.Codex: {{"amd64", false}: codexAMD64, {"amd64", true}: codexAMD64, {"arm64", false}: codexARM64, {"arm64", true}: codexARM64},
}

var (
	codexAMD64 = codex("x64", "x86_64", "l6avzBA53njl5CfebGNa2PN/sYb7QrNMgb598P9SRgpGmemNGVrt3IeW8Ov4ZCsZdMzkoZvl897mBzR+RjzRmg==")
	codexARM64 = codex("arm64", "aarch64", "UKpOueFYuSQzb9g004tLHgrGbTTBSQ9NVU5AOLxI+urQkaXayKKrEUj5SJtnmdmm8ADSboSICNIT3EUplwoXPA==")
)

func claudeCode(platform, digest string) Release {
	return Release{
		Harness: blueprint.ClaudeCode, Package: "@anthropic-ai/claude-code-linux-" + platform, Version: claudeCodeVersion,
		Integrity: "sha512-" + digest, Root: "package", Files: []string{"claude"},
	}
}

func codex(platform, machine, digest string) Release {
	return Release{
		Harness: blueprint.Codex, Package: "@openai/codex", Version: codexVersion + "-linux-" + platform,
		Integrity: "sha512-" + digest, Root: fmt.Sprintf("package/vendor/%s-unknown-linux-musl", machine),
		Files: []string{"bin/codex", "bin/codex-code-mode-host", "codex-path/rg", "codex-package.json"},
	}
}

// Name tells a Release from every other. It is the name that `npm pack` gives its archive, less .tgz.
func (r Release) Name() string {
	return fmt.Sprintf("%s-%s-%s", path.Dir(r.Package)[1:], path.Base(r.Package), r.Version)
}
