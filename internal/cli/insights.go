package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/devboxes/devboxes/internal/cli/api"
	"github.com/devboxes/devboxes/internal/cli/human"
	"github.com/devboxes/devboxes/internal/cli/screen"
	"github.com/devboxes/devboxes/internal/usage"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

func (a *app) insights() *cobra.Command {
	request := &v1.GetInsightsRequest{}
	cmd := &cobra.Command{
		Use:   "insights",
		Short: "Show how many pull requests are merged, how soon and at what cost",
		Example: `  devboxes insights
  devboxes insights --project api --since 90d`,
		RunE: a.remote(func(ctx context.Context, client *api.Client, _ []string) error {
			response, err := client.Insights.GetInsights(ctx, request)
			if err != nil {
				return err
			}
			return a.report(response, func() { a.showInsights(response) })
		}),
	}
	a.projectFlag(cmd, &request.Project, "only this `PROJECT`")
	cmd.Flags().Var(parsed(&request.Since, "WHEN", parseSince), "since",
		"count the Sessions created since a date in UTC, such as 2026-09-01, or a time ago, such as 90d (default: twelve months)")
	return cmd
}

func parseSince(text string) (*timestamppb.Timestamp, error) {
	for _, layout := range []string{"2006-1-2", "2006-1", "2006", time.RFC3339} {
		if at, err := time.Parse(layout, strings.ToUpper(strings.TrimSpace(text))); err == nil {
			return timestamppb.New(at), nil
		}
	}
	// Whoever types 3m means months, so minutes are refused.
	if ago, err := human.ParseDuration(text); err == nil && ago >= time.Hour && !strings.ContainsAny(text, "mM") {
		return timestamppb.New(time.Now().Add(-ago)), nil
	}
	return nil, errors.New("give a date such as 2026-09-01, a month such as 2026-09, or days such as 90d")
}

func (a *app) showInsights(insights *v1.GetInsightsResponse) {
	total, since := insights.GetTotal(), insights.GetSince().AsTime().Format(time.DateOnly)
	if total.GetSessions() == 0 {
		a.log.Printf("No Sessions since %s. Start one with `devboxes create`, or look further back with --since.\n", since)
		return
	}
	summary := screen.NewTable()
	summary.Field("Sessions", fmt.Sprintf("%d since %s", total.GetSessions(), since))
	summary.Field("Merged", human.Join(mergeRate(total.GetPullRequests()), fmt.Sprintf("%d still open", total.GetPullRequests().GetOpen())))
	if measured := total.GetSessionsWithPullRequest(); measured > 0 {
		summary.Field("First pull request", human.Join("median "+timeTaken(total.GetMedianTimeToPullRequest()),
			"90th percentile "+timeTaken(total.GetP90TimeToPullRequest()), "of "+human.Plural(int(measured), "Session")))
	}
	summary.Field("Follow-ups", human.Join(followUpsEach(total)+" a Session", fmt.Sprintf("%d in all", total.GetFollowUps())))
	summary.Field("Cost", spending(total, total.CostMicros))
	summary.Field("Cost per merged", costPerMerged(total))
	a.out.Table(summary)

	if len(insights.GetMonths()) > 0 {
		months := screen.NewTable("MONTH", "MERGED")
		for _, month := range insights.GetMonths() {
			months.Add(month.GetMonth(), mergeRate(month.GetPullRequests()))
		}
		a.out.Printf("\n")
		a.out.Table(months)
	}
	a.showBreakdown("PROJECT", insights.GetProjects())
	a.showBreakdown("BLUEPRINT", insights.GetBlueprints())
	a.showBreakdown("MAIN MODEL", insights.GetModels())
	if unpriced := total.GetUnpricedSessions(); unpriced > 0 {
		a.log.Printf("\n%s used a model with no price, which the costs leave out. `devboxes price set` prices later calls.\n",
			human.Plural(int(unpriced), "Session"))
	}
}

func (a *app) showBreakdown(heading string, breakdown *v1.Breakdown) {
	table := screen.NewTable(heading, "SESSIONS", "MERGED", "OPEN", "FIRST PR", "FOLLOW-UPS", "COST PER MERGED")
	for _, group := range breakdown.GetGroups() {
		f := group.GetFigures()
		table.Add(cmp.Or(group.GetName(), "(none)"), strconv.FormatInt(f.GetSessions(), 10), mergeRate(f.GetPullRequests()),
			strconv.FormatInt(f.GetPullRequests().GetOpen(), 10), timeTaken(f.GetMedianTimeToPullRequest()), followUpsEach(f), costPerMerged(f))
	}
	a.out.Printf("\n")
	a.out.Table(table)
	if omitted := breakdown.GetOmitted(); omitted > 0 {
		a.out.Printf("and %d more, with no more Sessions than the last\n", omitted)
	}
}

// mergeRate rounds down, so that 100% means all.
func mergeRate(counts *v1.PullRequestCounts) string {
	merged, ended := counts.GetMerged(), counts.GetMerged()+counts.GetClosed()
	if ended == 0 {
		return "none ended"
	}
	return fmt.Sprintf("%d%% (%d of %d)", 100*merged/ended, merged, ended)
}

func timeTaken(d *durationpb.Duration) string {
	if d == nil {
		return "-"
	}
	return human.Duration(d.AsDuration())
}

func followUpsEach(f *v1.Figures) string {
	return fmt.Sprintf("%.2f", float64(f.GetFollowUps())/float64(f.GetSessions()))
}

func costPerMerged(f *v1.Figures) string {
	if f.GetPullRequests().GetMerged() == 0 {
		return "none merged"
	}
	return spending(f, f.CostPerMergedMicros)
}

func spending(f *v1.Figures, micros *int64) string {
	switch {
	case micros == nil:
		return "unknown"
	case f.GetUnpricedSessions() == 0:
		return usage.Money(*micros).String()
	case usage.Money(*micros) < usage.Dollar/100:
		return "at least " + human.Dollars(*micros)
	}
	return "at least " + usage.Money(*micros).String()
}
