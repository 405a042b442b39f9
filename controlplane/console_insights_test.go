package controlplane_test

import (
	"encoding/csv"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/controlplane"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func TestConsoleInsights(t *testing.T) {
	t.Parallel()
	r := start(t)
	b := r.joinedWindow(r.ownerWindow(controlplane.Founding{Name: "acme"}).person(), v1.Role_ROLE_VIEWER)
	b.open("/o/acme/insights").shows(http.StatusOK, "No Sessions since")

	now := time.Now().UTC()
	recent := time.Date(now.Year(), now.Month()-1, 2, 0, 0, 0, 0, time.UTC)
	old := recent.AddDate(0, -5, 0)
	pull := func(state string, opened time.Time) []pastPull { return []pastPull{{state, opened, &opened}} }
	r.remember("acme",
		pastSession{project: "api", blueprint: "1e5", created: recent, pulls: pull("merged", recent.Add(10*time.Minute)), calls: []pastCall{{"=1+1;@A1", 1, new(int64(3e6))}}},
		pastSession{project: "api", blueprint: "1e5", created: recent, pulls: pull("closed", recent.Add(20*time.Minute)), calls: []pastCall{{"b/unpriced", 1, nil}}},
		pastSession{project: "web", blueprint: "2026-03", created: old, pulls: pull("merged", old.Add(time.Hour)), calls: []pastCall{{"a/large", 1, new(int64(1e6))}}},
	)
	b.open("/o/acme/insights")
	for _, words := range []string{
		"66%", "2 of 3 that ended", "median of 3 Sessions", "≥ $4.00", "1 Session used a model with no price", "=1+1;@A1",
		// These are the bars' titles.
		recent.Format("Jan 2006: ") + "50%, 1 of 2", recent.Format("Jan 2006: ") + "15m00s", recent.Format("Jan 2006: ") + "≥ $3.00", old.Format("Jan 2006: ") + "$1.00",
	} {
		b.shows(http.StatusOK, words)
	}
	b.open("/o/acme/insights?months=3").shows(http.StatusOK, "1 of 2 that ended")
	b.open("/o/acme/insights?months=60&project=web").shows(http.StatusOK, "1 of 1 that ended")
	assert.NotContains(t, b.text(), "≥")
	assert.NotContains(t, b.press("Download CSV").text(), "api", "the file has the page's filters")
	b.open("/o/acme/insights?months=61").shows(http.StatusUnprocessableEntity, "from 1 to 60")
	b.open("/o/acme/insights.csv?project=absent").shows(http.StatusNotFound, "absent")

	b.open("/o/acme/insights.csv")
	assert.Equal(t, "text/csv; charset=utf-8", b.header.Get("Content-Type"))
	_, err := csv.NewReader(strings.NewReader(b.text())).ReadAll()
	require.NoError(t, err)
	assert.Subset(t, strings.Split(b.text(), "\n"), []string{
		"by,name,merged,closed,merge_rate,open,sessions,sessions_with_pull_request,median_lead_seconds,p90_lead_seconds,follow_ups,cost_usd,cost_per_merged_usd,unpriced_sessions",
		"total,'all,2,1,0.6667,0,3,3,1200,3120,0,4.00,2.00,1",
		"month_ended,'" + recent.Format("2006-01") + ",1,1,0.5000,,,,,,,,,",
		"month_started,'" + old.Format("2006-01") + ",1,0,1.0000,0,1,1,3600,3600,0,1.00,1.00,0",
		"blueprint,'1e5,1,1,0.5000,0,2,2,900,1140,0,3.00,3.00,1",
		"model,'=1+1;'@A1,1,0,1.0000,0,1,1,600,600,0,3.00,3.00,0",
		"model,'b/unpriced,0,1,0.0000,0,1,1,1200,1200,0,,,1",
	})
}
