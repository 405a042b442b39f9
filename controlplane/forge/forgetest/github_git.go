package forgetest

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxTreeEntries is where GitHub cuts a tree.
const maxTreeEntries = 100_000

var fullSHA = regexp.MustCompile(`^[0-9a-f]{40}$`)

type objectJSON struct {
	Path string `json:"path,omitempty"`
	Mode string `json:"mode,omitempty"`
	Type string `json:"type"`
	SHA  string `json:"sha"`
	Size *int   `json:"size,omitempty"` // of a blob
	URL  string `json:"url"`
}

// withCommits refuses as GitHub does for the Git database of an empty repository.
func (g *GitHub) withCommits(route func(request) reply) func(request) reply {
	return func(r request) reply {
		if refs, _ := g.git(r.repo, "", "for-each-ref", "--count=1"); refs == "" {
			return refuse(http.StatusConflict, "Git Repository is empty.")
		}
		return route(r)
	}
}

func (g *GitHub) object(repo *repository, kind, sha string) objectJSON {
	return objectJSON{Type: kind, SHA: sha, URL: g.URL + "/api/v3/repos/" + g.User + "/" + repo.name + "/git/" + kind + "s/" + sha}
}

func (g *GitHub) getRef(r request) reply {
	branch, ok := strings.CutPrefix(r.PathValue("ref"), "heads/")
	tip := g.tip(r.repo, branch)
	if !ok || tip == "" {
		return notFound
	}
	return reply{http.StatusOK, struct {
		Ref    string     `json:"ref"`
		Object objectJSON `json:"object"`
	}{"refs/heads/" + branch, g.object(r.repo, "commit", tip)}}
}

func (g *GitHub) getTree(r request) reply {
	args := []string{"ls-tree", "--long", "-z"}
	if r.URL.Query().Has("recursive") { // whatever its value
		args = append(args, "-r", "-t")
	}
	out, err := g.gitBytes(r.repo, "", append(args, "--end-of-options", r.PathValue("sha"))...)
	if err != nil {
		return notFound
	}
	entries := []objectJSON{}
	for line := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		about, path, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about)
		entry := g.object(r.repo, fields[1], fields[2])
		entry.Path, entry.Mode = path, fields[0]
		if size, err := strconv.Atoi(fields[3]); err == nil {
			entry.Size = &size
		}
		entries = append(entries, entry)
	}
	return reply{http.StatusOK, struct {
		SHA       string       `json:"sha"`
		Tree      []objectJSON `json:"tree"`
		Truncated bool         `json:"truncated"`
	}{r.PathValue("sha"), entries[:min(len(entries), maxTreeEntries)], len(entries) > maxTreeEntries}}
}

func (g *GitHub) getBlob(r request) reply {
	sha := r.PathValue("sha")
	if !fullSHA.MatchString(sha) {
		return refuse(http.StatusUnprocessableEntity, "The sha parameter must be exactly 40 characters and contain only [0-9a-f].")
	}
	data, err := g.gitBytes(r.repo, "", "cat-file", "blob", sha)
	if err != nil {
		return notFound
	}
	var content strings.Builder
	for line := range slices.Chunk(data, 45) { // GitHub breaks base64 into lines
		content.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	return reply{http.StatusOK, struct {
		SHA      string `json:"sha"`
		Size     int    `json:"size"`
		Encoding string `json:"encoding"`
		Content  string `json:"content"`
	}{sha, len(data), "base64", content.String()}}
}
