package project

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// maxTrusted repeats the schema's limit, for the operations that add one entry.
const maxTrusted = 500

const accountName = `[a-z0-9_][a-z0-9._-]*`

var (
	trustEntry = regexp.MustCompile(`^(?:(?:user|bot|org):` + accountName + `|team:` + accountName + `(?:/` + accountName + `)+)$`)
	// schemeless is such as github.com/name, which would otherwise pass for a team.
	schemeless = regexp.MustCompile(`^[\w-]+\.[\w.-]+/`)
)

// TidyTrusted returns an entry of a trust list in its one spelling, which is in lower case:
// user:NAME, bot:NAME, org:NAME or team:ORG/NAME. It also reads NAME, @NAME, NAME[bot], @ORG/TEAM
// and the URL of a profile.
func TidyTrusted(text string) (string, error) {
	given := strings.ToLower(strings.TrimSpace(text))
	kind, name, prefixed := strings.Cut(given, ":")
	if !prefixed {
		kind, name = "", given
	}
	if kind == "http" || kind == "https" {
		kind, name = profile(given)
	}
	name = strings.TrimPrefix(strings.TrimSpace(name), "@")
	switch plain, bot := strings.CutSuffix(name, "[bot]"); {
	case bot && (kind == "" || kind == "user" || kind == "bot"):
		kind, name = "bot", plain
	case kind == "" && strings.Contains(name, "/"):
		kind = "team"
	case kind == "":
		kind = "user"
	}
	entry := kind + ":" + name
	if !trustEntry.MatchString(entry) || schemeless.MatchString(given) {
		return "", refuse.Invalid("%q names nobody to trust; write user:NAME, bot:NAME, org:NAME or team:ORG/NAME, or a profile's whole URL", text)
	}
	return entry, nil
}

// profile reads the page of an account, a team or an app on any of the forges. The name is empty
// for another page, such as a repository's.
func profile(address string) (kind, name string) {
	u, err := url.Parse(address)
	if err != nil {
		return "", ""
	}
	page, _, _ := strings.Cut(u.Path, "/-/")
	parts := strings.Split(strings.Trim(page, "/"), "/")
	organization := parts[0] == "orgs" || parts[0] == "org"
	switch {
	case len(parts) == 1:
		return "user", parts[0]
	case parts[0] == "users":
		return "user", parts[1]
	case parts[0] == "apps":
		return "bot", parts[1]
	case organization && len(parts) >= 4 && parts[2] == "teams":
		return "team", parts[1] + "/" + parts[3]
	case organization, parts[0] == "groups" && len(parts) == 2:
		return "org", parts[1]
	case parts[0] == "groups":
		return "team", strings.Join(parts[1:], "/")
	}
	return "", ""
}

func tidyTrustList(policy *v1.ReviewPolicy) error {
	if policy == nil {
		return nil
	}
	var entries []string
	for _, text := range policy.GetTrusted() {
		entry, err := TidyTrusted(text)
		if err != nil {
			return err
		}
		if !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	if len(entries) > maxTrusted {
		return refuse.TooMuch("a trust list has at most %d entries; trust a team or an organization in place of its members", maxTrusted)
	}
	policy.Trusted = entries
	return nil
}
