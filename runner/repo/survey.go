package repo

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// survey is what one pass over a commit's paths finds.
type survey struct {
	instructions  []string
	submodules    []string
	hasAttributes bool
	usesLFS       bool
}

func (g git) survey(ctx context.Context, commit string) (survey, error) {
	var s survey
	err := g.each(ctx, command("ls-tree", "-r", "-z", commit), 0, func(entry string) {
		object, file, _ := strings.Cut(entry, "\t")
		switch name := path.Base(file); {
		case strings.HasPrefix(object, gitlinkMode):
			s.submodules = append(s.submodules, file)
		case name == ".gitattributes":
			s.hasAttributes = true
		case strings.EqualFold(name, agentsFile), strings.EqualFold(name, claudeFile):
			s.instructions = append(s.instructions, file)
		}
	})
	if err != nil || !s.hasAttributes {
		return s, err
	}
	err = g.run(ctx, command("grep", "-qE", `^[^#]*[[:space:]]filter=lfs`, commit, "--", ":(glob)**/.gitattributes"))
	if s.usesLFS = err == nil; answeredNo(err) {
		err = nil
	}
	return s, err
}

// Notices says what a sandbox goes without, such as a submodule that could not be fetched.
func (r *Repo) Notices() []string { return r.Unsupported() }

// Unsupported returns a notice for each feature of the repository that a sandbox goes without.
func (r *Repo) Unsupported() []string {
	var notices []string
	if len(r.survey.submodules) > 0 {
		notices = append(notices, "Submodules are not checked out, and files written in their folders are not kept: "+list(r.survey.submodules))
	}
	if r.survey.usesLFS {
		notices = append(notices, "Git LFS is not supported: its files are pointers in the sandbox, and a change to their content is not published.")
	}
	return notices
}

// sandboxAttributes returns the attributes that override the repository's own in a sandbox.
//
// Filters are off, since one such as LFS would need the network. A file that was committed with
// CRLF against its attributes is left unconverted, or git would call it changed from the start.
func (r *Repo) sandboxAttributes(ctx context.Context, commit string) (string, error) {
	var lines strings.Builder
	lines.WriteString("* -filter\n")
	if !r.survey.hasAttributes {
		return lines.String(), nil
	}
	converted := []string{"--eol", ":(attr:text)", ":(attr:!text eol=lf)", ":(attr:!text eol=crlf)"}
	err := r.git.eachFile(ctx, commit, converted, func(entry string) {
		if strings.HasPrefix(entry, "i/crlf") || strings.HasPrefix(entry, "i/mixed") {
			_, file, _ := strings.Cut(entry, "\t")
			fmt.Fprintf(&lines, "\"/%s\" -text\n", literalPattern.Replace(file))
		}
	})
	return lines.String(), err
}

// literalPattern escapes a path first as a glob, then for the quotes around it.
var literalPattern = strings.NewReplacer(`\`, `\\\\`, `*`, `\\*`, `?`, `\\?`, `[`, `\\[`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

// eachFile runs git ls-files on a commit. It is the one command that can select by attribute, and
// it wants an index and a work tree, which stays empty.
func (g git) eachFile(ctx context.Context, commit string, args []string, visit func(string)) error {
	dir, err := os.MkdirTemp(g.dir, "files")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	env := []string{"GIT_WORK_TREE=" + dir, "GIT_INDEX_FILE=" + filepath.Join(dir, ".git")}
	if err := g.run(ctx, call{args: []string{"read-tree", commit}, env: env}); err != nil {
		return err
	}
	return g.each(ctx, call{args: append([]string{"ls-files", "-z"}, args...), env: env}, 0, visit)
}
