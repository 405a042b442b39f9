package schedule

import (
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zones of its own

	cron "github.com/netresearch/go-cron"

	"github.com/devboxes/devboxes/controlplane/internal/refuse"
)

const (
	everyHour = 1<<24 - 1
	// searchYears finds the rarest day, a fifth Monday of February.
	searchYears = 40
	lineAdvice  = "give minute, hour, day of the month, month and day of the week, such as `0 9 * * mon-fri`, or @hourly, @daily, @weekly, @monthly or @yearly"
)

var (
	// DowOrDom is as in crontab: given both kinds of day, either will do.
	parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.Extended | cron.DowOrDom).
		WithMaxSearchYears(searchYears)
	letters = regexp.MustCompile(`[a-z]+`)
)

// clock is a cron line in a time zone.
type clock struct {
	line string
	zone *time.Location
	// spec is asked only about wall-clock times, written as UTC, so that next alone decides what
	// happens when the clocks change.
	spec *cron.SpecSchedule
}

func newClock(line, zone string) (clock, error) {
	c := clock{line: strings.ToLower(strings.Join(strings.Fields(unquote(line)), " "))}
	c.line = letters.ReplaceAllStringFunc(strings.ReplaceAll(c.line, ", ", ","), shorten)
	if strings.Contains(c.line, "tz=") {
		return c, refuse.Invalid("the cron line names a time zone; give that apart from it, with --time-zone")
	}
	parsed, err := parser.Parse(c.line)
	if err != nil {
		return c, refuse.Invalid("cannot read the cron line %q (%v); %s", c.line, err, lineAdvice)
	}
	var ok bool
	if c.spec, ok = parsed.(*cron.SpecSchedule); !ok {
		return c, refuse.Invalid("%q is an interval and not a time; %s", c.line, lineAdvice)
	}
	if c.zone, err = findZone(zone); err != nil {
		return c, err
	}
	if c.next(time.Now()).IsZero() {
		return c, refuse.Invalid("the cron line %q never fires; check its day and month", c.line)
	}
	return c, nil
}

// shorten returns the three letters of a day or a month that is spelled longer, and any other word as it is.
func shorten(word string) string {
	for i := range 12 {
		for _, name := range []string{time.Month(i + 1).String(), time.Weekday(i % 7).String()} {
			if len(word) > 3 && strings.HasPrefix(strings.ToLower(name), word) {
				return word[:3]
			}
		}
	}
	return word
}

func unquote(text string) string { return strings.Trim(text, " \t\r\n\ufeff\"'`‘’“”") }

// findZone refuses abbreviations: EST exists, but stays an hour off New York all summer.
func findZone(typed string) (*time.Location, error) {
	name := strings.Join(strings.Fields(unquote(typed)), "_")
	switch strings.ToUpper(name) {
	case "", "UTC", "GMT", "Z", "ETC/UTC":
		return time.UTC, nil
	}
	capitalized := letters.ReplaceAllStringFunc(strings.ToLower(name), func(word string) string {
		if word == "us" || word == "gmt" {
			return strings.ToUpper(word)
		}
		return strings.ToUpper(word[:1]) + word[1:]
	})
	for _, spelling := range []string{capitalized, name} {
		if zone, err := time.LoadLocation(spelling); err == nil && strings.Contains(name, "/") {
			return zone, nil
		}
	}
	return nil, refuse.Invalid("no time zone is named %q; give UTC or an IANA name, such as Europe/Berlin or America/New_York", typed)
}

// next returns the first time after the given one, or the zero time. A time that the clocks jump
// over comes as they land, and one that they repeat comes once. But a line for every hour just goes
// on, through both copies of a repeated hour.
func (c clock) next(after time.Time) time.Time {
	hourly := c.spec.Hour&everyHour == everyHour
	t := after.In(c.zone)
	shown := wall(t)
	if changed, _ := t.ZoneBounds(); !hourly && !changed.IsZero() {
		shown = later(shown, wall(changed.Add(-time.Second)))
	}
	for due := c.spec.Next(shown); !due.IsZero(); {
		at := t.Add(due.Sub(wall(t)))
		_, change := t.ZoneBounds()
		if !change.IsZero() && !change.After(t) {
			change = t.Add(24 * time.Hour) // ZoneBounds ends a leap year a day early
		}
		if change.IsZero() || at.Before(change) {
			return later(at, t)
		}
		if t = change; hourly {
			due = c.spec.Next(wall(t).Add(-time.Second))
		}
	}
	return time.Time{}
}

// wall returns what t's clock shows, as UTC.
func wall(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
