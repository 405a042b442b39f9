package workspace

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/distribution/reference"

	"github.com/devboxes/devboxes/internal/giturl"
	"github.com/devboxes/devboxes/internal/hosts"
	"github.com/devboxes/devboxes/internal/yamlfile"
)

// A rule returns a value in its one spelling, or says what is wrong with it.
type rule func(string) (string, error)

var (
	packageName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9+._:=~@/-]*$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// settingName is for services, as servers such as Elasticsearch read names with dots.
	settingName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.]*$`)
	crlf        = regexp.MustCompile(`\r+\n`)
)

func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

func tidyCommand(text string) string { return strings.TrimSpace(crlf.ReplaceAllString(text, "\n")) }

func tidyImage(name string) (string, error) {
	if name = strings.TrimSpace(name); name == "" {
		return "", nil
	}
	if _, err := reference.ParseAnyReference(name); err != nil {
		return "", fmt.Errorf("%s is not an image's name, such as golang:1.26: %.120s", yamlfile.Quote(name), err.Error())
	}
	return name, nil
}

func tidyPackage(name string) (string, error) {
	if name = strings.TrimSpace(name); name != "" && !packageName.MatchString(name) {
		return "", fmt.Errorf("%s is not one package's name, such as libpq-dev or jq=1.6-2; list each by itself, with no options", yamlfile.Quote(name))
	}
	return name, nil
}

func tidyPattern(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	switch pattern := strings.TrimSpace(path.Clean(text)); {
	case !isText(pattern) || !doublestar.ValidatePattern(pattern):
		return "", fmt.Errorf("%s is not a pattern, such as deps/**/*.txt; close its brackets, or put a backslash before them", yamlfile.Quote(text))
	case !fs.ValidPath(pattern) || pattern == ".":
		return "", fmt.Errorf("%s names no file inside the repository; give a path from its top folder, such as deps/*.txt", yamlfile.Quote(text))
	default:
		return pattern, nil
	}
}

func checkVariableName(name string, pattern *regexp.Regexp) error {
	switch {
	case !pattern.MatchString(name):
		return fmt.Errorf("%s is not a variable's name; use letters, digits and underscores, not starting with a digit; a service's may also have dots", yamlfile.Quote(name))
	case strings.HasPrefix(name, "DEVBOXES_"):
		return fmt.Errorf("%s starts with DEVBOXES_, which is kept for the variables that devboxes sets; rename it", yamlfile.Quote(name))
	}
	return nil
}

func tidyHost(text string) (string, error) {
	host, err := hosts.Parse(text)
	if err != nil {
		return "", err
	}
	return host.String(), nil
}

func tidyReadable(text string) (string, error) {
	url, err := giturl.Parse(text)
	if err != nil {
		return "", err
	}
	if url.IsPath() {
		return "", fmt.Errorf("a sandbox cannot read the folder %s; only a repository on a forge can be readable", url)
	}
	return url.String(), nil
}
