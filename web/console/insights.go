package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/usage"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/web/ui"
)

// A period is whole calendar months, up to this one. insights.get looks back five years.
const defaultInsightMonths, maxInsightMonths = "12", 60

func (c *Console) mountInsights() {
	c.screen("/insights", showInsights, nil)
	c.route("GET /o/{organization}/insights.csv", sendInsightsCSV)
}

func insightPeriod(v *visit) string { return cmp.Or(v.param("months"), defaultInsightMonths) }

// insightPeriods has the URL's among them, whatever that is.
func insightPeriods(v *visit) []ui.Option {
	periods, counts := []ui.Option{{Value: "1", Label: "This month"}}, []string{"3", "6", "12", "24", "60"}
	if asked := insightPeriod(v); asked != "1" && !slices.Contains(counts, asked) {
		counts = append(counts, asked)
	}
	for _, count := range counts {
		periods = append(periods, ui.Option{Value: count, Label: "Last " + count + " months"})
	}
	return periods
}

// insightProject spells the URL's Project as its option does.
func insightProject(v *visit, projects []*v1.Project) string {
	for _, p := range projects {
		if strings.EqualFold(p.GetName(), v.param("project")) {
			return p.GetName()
		}
	}
	return ""
}

func readInsights(v *visit) (*v1.GetInsightsResponse, error) {
	months, _ := strconv.Atoi(insightPeriod(v))
	if months < 1 || months > maxInsightMonths {
		return nil, wrong("months", errors.New("the period is a number of months, from 1 to "+strconv.Itoa(maxInsightMonths)))
	}
	now := time.Now().UTC()
	since := time.Date(now.Year(), now.Month()-time.Month(months-1), 1, 0, 0, 0, 0, time.UTC)
	return v.Insights.GetInsights(v.ctx, &v1.GetInsightsRequest{Project: v.param("project"), Since: timestamppb.New(since)})
}

func showInsights(v *visit) (view, error) {
	res, err := readInsights(v)
	if v.fragment() && err != nil && signInAt(err) == "" { // htmx would drop it, and leave the old figures under the new filters
		return view{Body: insightsRefused(v.reason(err))}, nil
	} else if err != nil || v.fragment() {
		return view{Body: insightFigures(v, res)}, err
	}
	projects, err := v.Projects.ListProjects(v.ctx, &v1.ListProjectsRequest{})
	return view{Area: "insights", Title: "Insights", Body: insightsPage(v, projects.GetProjects(), res)}, err
}

// insightNone stands for a figure that has nothing to be measured over.
const insightNone = "–"

// insightRate rounds down, so that 100% means all.
func insightRate(c *v1.PullRequestCounts) string {
	if c.GetMerged()+c.GetClosed() == 0 {
		return insightNone
	}
	return fmt.Sprintf("%d%%", 100*c.GetMerged()/(c.GetMerged()+c.GetClosed()))
}

func insightShare(c *v1.PullRequestCounts) string {
	return fmt.Sprintf("%d of %d", c.GetMerged(), c.GetMerged()+c.GetClosed())
}

func insightTime(d *durationpb.Duration) string {
	if d == nil {
		return insightNone
	}
	return human.Duration(d.AsDuration())
}

// insightCost marks a lower bound.
func insightCost(f *v1.Figures, micros *int64) string {
	if micros == nil {
		return "unknown"
	}
	money := usage.Money(*micros)
	if f.GetUnpricedSessions() == 0 {
		return money.String()
	} else if money < usage.Dollar/100 { // which would be written with a "<"
		return "≥ " + human.Dollars(*micros)
	}
	return "≥ " + money.String()
}

func insightCostPerMerged(f *v1.Figures) string {
	if f.GetPullRequests().GetMerged() == 0 {
		return insightNone
	}
	return insightCost(f, f.CostPerMergedMicros)
}
