package schedule

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTimesOfALine(t *testing.T) {
	t.Parallel()
	const layout = "2006-01-02 15:04 -0700"
	for name, c := range map[string]struct{ line, zone, times string }{
		"weekdays":          {"0 9 * * mon-fri", "Asia/Kolkata", "2027-01-01 09:00 +0530, 2027-01-04 09:00 +0530"},
		"either day":        {"0 0 13 * 7", "", "2027-01-10 00:00 +0000, 2027-01-13 00:00 +0000, 2027-01-17 00:00 +0000"},
		"a month's end":     {"0 0 L * *", "", "2028-01-31 00:00 +0000, 2028-02-29 00:00 +0000"},
		"a second Tuesday":  {"0 0 * * TUE#2", "", "2027-01-12 00:00 +0000, 2027-02-09 00:00 +0000"},
		"a last Friday":     {"0 0 * * Friday#L", "", "2027-01-29 00:00 +0000, 2027-02-26 00:00 +0000"},
		"weekly":            {"@weekly", "", "2027-01-03 00:00 +0000, 2027-01-10 00:00 +0000"},
		"monthly":           {"@monthly", "", "2027-01-01 00:00 +0000, 2027-02-01 00:00 +0000"},
		"yearly":            {"@yearly", "", "2027-01-01 00:00 +0000, 2028-01-01 00:00 +0000"},
		"leap days":         {"0 0 29 2 *", "Europe/Berlin", "2096-02-29 00:00 +0100, 2104-02-29 00:00 +0100"},
		"a leap year's end": {"0 12 * * *", "Europe/Berlin", "2040-12-30 12:00 +0100, 2040-12-31 12:00 +0100, 2041-01-01 12:00 +0100"},
		"a gap":             {"15,45 2 * * *", "Europe/Berlin", "2027-03-27 02:45 +0100, 2027-03-28 03:00 +0200, 2027-03-29 02:15 +0200"},
		"both sides of one": {"0 2,3 * * *", "America/New_York", "2027-03-13 03:00 -0500, 2027-03-14 03:00 -0400, 2027-03-15 02:00 -0400"},
		"a gap at midnight": {"@daily", "America/Santiago", "2027-09-04 00:00 -0400, 2027-09-05 01:00 -0300, 2027-09-06 00:00 -0300"},
		"half an hour's":    {"10 2 * * *", "Australia/Lord_Howe", "2027-10-02 02:10 +1030, 2027-10-03 02:30 +1100, 2027-10-04 02:10 +1100"},
		"a repeat":          {"30 2 * * *", "Europe/Berlin", "2027-10-30 02:30 +0200, 2027-10-31 02:30 +0200, 2027-11-01 02:30 +0100"},
		"from inside one":   {"30 2 * * *", "Europe/Berlin", "2027-10-31 02:10 +0100, 2027-11-01 02:30 +0100"},
		"hourly, in a gap":  {"30 * * * *", "Europe/Berlin", "2027-03-28 01:30 +0100, 2027-03-28 03:30 +0200"},
		"hourly, repeated":  {"@hourly", "Europe/Berlin", "2027-10-31 01:00 +0200, 2027-10-31 02:00 +0200, 2027-10-31 02:00 +0100, 2027-10-31 03:00 +0100"},
	} {
		clock, err := newClock(c.line, c.zone)
		require.NoError(t, err, name)
		times := strings.Split(c.times, ", ")
		at, err := time.Parse(layout, times[0])
		require.NoError(t, err, name)
		for _, want := range times[1:] {
			at = clock.next(at)
			assert.Equal(t, want, at.Format(layout), name)
		}
	}
}

func TestLinesAndZonesAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	for typed, want := range map[[2]string]string{
		{" “0  9\t* * Monday-FRIDAY”\r\n", "europe/berlin"}: "0 9 * * mon-fri Europe/Berlin",
		{"0 9, 17 1 January ?", " America/New York "}:       "0 9,17 1 jan ? America/New_York",
		{"0 0 * Sept Tues,Thurs"}:                           "0 0 * sep tue,thu UTC",
		{"@Daily", "utc"}:                                   "@daily UTC",
		{"@daily", "us/EASTERN"}:                            "@daily US/Eastern",
		{"@daily", "America/Port-au-Prince"}:                "@daily America/Port-au-Prince",
	} {
		c, err := newClock(typed[0], typed[1])
		require.NoError(t, err, typed)
		assert.Equal(t, want, c.line+" "+c.zone.String())
	}
	for typed, want := range map[[2]string]string{
		{"0 0 30 2 *"}:                "never fires",
		{"0 0 9 * * *"}:               "exactly 5 fields",
		{"61 * * * *"}:                "cannot read",
		{"*/0 * * * *"}:               "cannot read",
		{"0 0 * * FRIL"}:              "cannot read", // the last Friday elsewhere, and not every one
		{"0 0 * * montofri"}:          "cannot read",
		{" "}:                         "cannot read",
		{"@every 1h"}:                 "an interval",
		{"CRON_TZ=Asia/Tokyo @daily"}: "--time-zone",
		{"@daily", "EST"}:             "IANA name",
		{"@daily", "Local"}:           "IANA name",
		{"@daily", "+02:00"}:          "IANA name",
		{"@daily", "Europe/Berln"}:    "IANA name",
	} {
		_, err := newClock(typed[0], typed[1])
		assert.ErrorContains(t, err, want, typed)
	}
}
