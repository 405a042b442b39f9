package agent

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"github.com/devboxes/devboxes/internal/model"
)

const (
	// recentTurns is the longest cycle of turns that is noticed.
	recentTurns   = 8
	warnAtRepeats = 3
	maxRepeats    = 6
)

// repetition notices turns that teach the model nothing: the same calls with the same results.
type repetition struct {
	recent  [][sha256.Size]byte
	repeats int
}

// sleeps tells polling from repetition. How long a turn took cannot, since a stuck model may
// well repeat a slow test run. Budgets bound a wait that never ends.
var sleeps = regexp.MustCompile(`\bsleep\s+[0-9.$]`)

// observe returns how many turns in a row have now been repeats.
func (r *repetition) observe(calls []model.Call, results []model.Result) int {
	hash := sha256.New()
	waiting := false
	for i, call := range calls {
		fmt.Fprintf(hash, "%q%q%q", call.Name, call.Input, results[i].Text)
		if image := results[i].Image; image != nil {
			hash.Write(image.Data)
		}
		waiting = waiting || call.Name == shellTool && sleeps.MatchString(subject(call))
	}
	turn := [sha256.Size]byte(hash.Sum(nil))
	if !waiting && slices.Contains(r.recent, turn) {
		r.repeats++
	} else {
		r.repeats = 0
	}
	r.recent = append(r.recent[max(0, len(r.recent)+1-recentTurns):], turn)
	return r.repeats
}
