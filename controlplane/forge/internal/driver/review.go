package driver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/devboxes/devboxes/controlplane/forge"
)

// maxPlacedNotes keeps a review under GitLab.com's 60 notes a minute, and within the ten seconds
// that GitHub gives a request. The rest go in the body.
const maxPlacedNotes = 50

func (d *driver) Review(ctx context.Context, repository string, number int64, review forge.Review) error {
	if err := checkCommit(review.Commit); err != nil {
		return err
	}
	return d.once(ctx, repository, number, "review", review.Key, func(repo Repository, id string, posted map[string]bool) error {
		patches, err := d.patches(ctx, repo, number, review)
		if err != nil {
			return err
		}
		body, notes := arrange(review, patches, posted)
		err = d.api.Review(ctx, repo, number, review.Commit, mark(id, body), notes)
		if refused(err) && len(notes) > 0 {
			// The diff has changed since it was read. A forge that takes notes one by one has some.
			if _, posted, err = d.discussion(ctx, repo, number); err != nil {
				return err
			}
			body, _ = arrange(review, nil, posted)
			err = d.api.Review(ctx, repo, number, review.Commit, mark(id, body), nil)
		}
		if refused(err) { // the commit is gone, or the token's user is in the middle of a review
			return d.api.Comment(ctx, repo, number, mark(id, body))
		}
		return err
	})
}

// patches returns, by path, as much of the diff as the review's notes can be placed on.
func (d *driver) patches(ctx context.Context, repo Repository, number int64, review forge.Review) (map[string]Patch, error) {
	if len(review.Notes) == 0 {
		return nil, nil
	}
	pull, err := d.api.Get(ctx, repo, number)
	if err != nil || pull.Commit != review.Commit {
		return nil, err
	}
	diff, err := d.api.Diff(ctx, repo, number)
	if err != nil && !refused(err) && !errors.Is(err, errTooMany) && !is[*http.MaxBytesError](err) {
		return nil, err
	}
	patches := map[string]Patch{}
	for _, patch := range diff {
		patches[patch.Path] = patch
	}
	return patches, nil
}

// arrange puts each note that is not yet posted on its line, or else in the body.
func arrange(review forge.Review, patches map[string]Patch, posted map[string]bool) (string, []Note) {
	parts := []string{review.Body}
	var placed []Note
	room := maxPlacedNotes
	for i, note := range review.Notes {
		id, patch := fmt.Sprint("note ", review.Key, " ", i), patches[note.Path]
		switch oldLine, shown := findLine(patch.Hunks, note.Line); {
		case posted[id]:
			room--
		case shown && room > 0:
			room--
			note.Body = mark(id, note.Body)
			placed = append(placed, Note{note, patch.OldPath, oldLine})
		case note.Line > 0:
			parts = append(parts, "---", forge.Code(fmt.Sprint(note.Path, ":", note.Line)), note.Body)
		default:
			parts = append(parts, "---", forge.Code(note.Path), note.Body)
		}
	}
	return strings.Join(parts, "\n\n"), placed
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,\d+)? \+(\d+)`)

// findLine reports whether hunks show a line of the new file, and which it was in the old one.
func findLine(hunks string, line int) (oldLine int, shown bool) {
	var before, after int
	for text := range strings.Lines(hunks) {
		switch kind := text[0]; {
		case kind == '@':
			if match := hunkHeader.FindStringSubmatch(text); match != nil {
				before, _ = strconv.Atoi(match[1])
				after, _ = strconv.Atoi(match[2])
			}
		case after == 0: // the file's header, or a file that is deleted
		case kind == '+' && after == line:
			return 0, true
		case kind == ' ' && after == line:
			return before, true
		case kind == '+':
			after++
		case kind == '-':
			before++
		case kind == ' ':
			before, after = before+1, after+1
		}
	}
	return 0, false
}
