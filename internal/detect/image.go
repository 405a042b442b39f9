package detect

import (
	"regexp"

	"github.com/distribution/reference"
)

const maxImageBytes = 500

var (
	// The official images that are built on buildpack-deps or install git, unless they are cut down.
	familyWithGit = regexp.MustCompile(`^(golang|node|python|ruby|rust|gradle|buildpack-deps)$|/devcontainers/`)
	cutDown       = regexp.MustCompile(`slim|alpine|curl`)
)

// repositoryOf returns an image's name without its tag, or nothing if it is not an image's name.
func repositoryOf(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil || len(image) > maxImageBytes {
		return ""
	}
	return reference.FamiliarName(named)
}

func hasGit(image string) bool {
	return familyWithGit.MatchString(repositoryOf(image)) && !cutDown.MatchString(image)
}
