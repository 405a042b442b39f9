package human

import (
	"strings"
	"time"
)

// ParseTime reads 2030-01-31, 2030-01-31 09:30 or RFC 3339. With no zone, it is this machine's.
func ParseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", time.DateTime, time.RFC3339} {
		if at, err := time.ParseInLocation(layout, strings.ToUpper(strings.TrimSpace(text)), time.Local); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
