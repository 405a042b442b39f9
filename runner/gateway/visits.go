package gateway

import (
	"fmt"
	"slices"
	"sync"
)

const (
	// maxVisits bounds hosts reached and refusals apart, so that a flood of one cannot hide the other.
	maxVisits = 500
	maxRecent = 100
)

// Visit is a host that a sandbox reached or was refused. Its text is printable ASCII, but the
// sandbox chose Host, so mask it like any output. Past maxVisits of either kind,
// one last Visit has the Host "*".
type Visit struct {
	Host string
	Port uint16 // 0 for a refused name
	// Refusal says why the gateway refused, or why the host could not be reached. Empty means reached.
	Refusal string
	// Allowable means that allowing the host would mend the refusal.
	Allowable bool
}

type visits struct {
	onVisit func(Visit)

	mu               sync.Mutex
	reached, refused map[Visit]bool
	recent           []numberedVisit // refusals, each at its last turn
	refusals         uint64
}

type numberedVisit struct {
	Visit
	number uint64
}

func newVisits(onVisit func(Visit)) *visits {
	return &visits{onVisit: onVisit, reached: map[Visit]bool{}, refused: map[Visit]bool{}}
}

func (v *visits) record(visit Visit) {
	if visit, isNew := v.add(visit); isNew && v.onVisit != nil {
		v.onVisit(visit)
	}
}

func (v *visits) add(visit Visit) (_ Visit, isNew bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	seen := v.reached
	if visit.Refusal != "" {
		seen = v.refused
		v.refusals++
		v.recent = slices.DeleteFunc(v.recent, func(old numberedVisit) bool { return old.Visit == visit })
		v.recent = append(v.recent[max(0, len(v.recent)+1-maxRecent):], numberedVisit{visit, v.refusals})
	}
	if seen[visit] || len(seen) > maxVisits {
		return visit, false
	}
	if len(seen) == maxVisits {
		rest := Visit{Host: "*"}
		if visit.Refusal != "" {
			rest.Refusal = fmt.Sprintf("refusals past the first %d are not listed", maxVisits)
		}
		visit = rest
	}
	seen[visit] = true
	return visit, true
}

func (v *visits) watch() func() []Visit {
	v.mu.Lock()
	defer v.mu.Unlock()
	start := v.refusals
	return func() (since []Visit) {
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, visit := range v.recent {
			if visit.number > start {
				since = append(since, visit.Visit)
			}
		}
		return since
	}
}
