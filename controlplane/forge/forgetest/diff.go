package forgetest

import (
	"fmt"
	"strings"
)

// A change is what a pull request does to one file.
type change struct{ oldPath, path, hunks string }

// A shownLine is one in a diff, by its numbers. It has no old one if added, and no new one if removed.
type shownLine struct{ old, new int }

// changes returns the diff from where commit left the pull request's base.
func (h *Host) changes(repo *repository, pull *pull, commit string) (changes []change) {
	between := "refs/heads/" + pull.Base + "..." + commit
	listing, _ := h.git(repo, "", "diff", "--name-status", "-z", "--find-renames", between) // a missing commit has none
	for fields := strings.Split(listing, "\x00"); len(fields) > 2; {
		c := change{oldPath: fields[1], path: fields[1]}
		if strings.HasPrefix(fields[0], "R") {
			c.path, fields = fields[2], fields[1:]
		}
		fields = fields[2:]
		patch, _ := h.gitBytes(repo, "", "diff", "--find-renames", between, "--", c.oldPath, c.path)
		if _, hunks, found := strings.Cut(string(patch), "\n@@"); found {
			c.hunks = "@@" + hunks
		}
		changes = append(changes, c)
	}
	return changes
}

func (c change) lines() (lines []shownLine) {
	var next shownLine
	for text := range strings.Lines(c.hunks) {
		switch text[0] {
		case '@':
			ranges := strings.Fields(text)
			_, _ = fmt.Sscanf(ranges[1], "-%d", &next.old) // git wrote them
			_, _ = fmt.Sscanf(ranges[2], "+%d", &next.new)
		case '+':
			lines = append(lines, shownLine{new: next.new})
			next.new++
		case '-':
			lines = append(lines, shownLine{old: next.old})
			next.old++
		case ' ':
			lines = append(lines, next)
			next.old, next.new = next.old+1, next.new+1
		}
	}
	return lines
}
