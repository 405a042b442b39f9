package notifier

import (
	"sync"

	"github.com/google/uuid"
)

// A replica makes so many requests at once. A receiver that hangs holds only part of its
// Organization's share, and an Organization only part of the whole.
const senders, organizationSlots, notifierSlots = 200, 40, 20

// slots counts the requests under way, by Organization and by notifier. Its zero value is ready.
type slots struct {
	mu   sync.Mutex
	used map[uuid.UUID]int
}

// take reports whether a request may be made now. If so, call free after it.
func (s *slots) take(organization, notifier uuid.UUID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used[organization] >= organizationSlots || s.used[notifier] >= notifierSlots {
		return false
	}
	if s.used == nil {
		s.used = map[uuid.UUID]int{}
	}
	s.used[organization]++
	s.used[notifier]++
	return true
}

func (s *slots) free(organization, notifier uuid.UUID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range []uuid.UUID{organization, notifier} {
		if s.used[id]--; s.used[id] == 0 {
			delete(s.used, id)
		}
	}
}
