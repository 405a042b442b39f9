package browsertest

import (
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
)

// Theme is what the person's system prefers.
type Theme string

// The Themes.
const (
	Light Theme = "light"
	Dark  Theme = "dark"
)

// Prefer changes the Theme.
func (tab *Tab) Prefer(theme Theme) {
	tab.t.Helper()
	call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: string(theme)},
		{Name: "prefers-reduced-motion", Value: "reduce"}, // with no GPU, one spinner keeps a core busy
	}})
}

// Size is a window's, in CSS pixels.
type Size struct{ Width, Height int64 }

// The Sizes.
var (
	Desktop = Size{1360, 860}
	Phone   = Size{360, 780}
)

// Resize changes the window's Size.
func (tab *Tab) Resize(size Size) {
	tab.t.Helper()
	must(tab, chromedp.EmulateViewport(size.Width, size.Height))
	tab.Until(`(width) => innerWidth === width`, size.Width)
}

// Overflow is how far the page scrolls sideways.
func (tab *Tab) Overflow() int {
	tab.t.Helper()
	return Eval[int](tab, `() => document.documentElement.scrollWidth - document.documentElement.clientWidth`)
}

// Screenshot writes the whole page to a PNG file.
func (tab *Tab) Screenshot(file string) {
	tab.t.Helper()
	require.NoError(tab.t, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(tab.t, os.WriteFile(file, must(tab, chromedp.FullScreenshot(100)), 0o644))
}

// Violations returns what axe-core finds that is serious or critical, by those rules or else by all its usual ones.
func (tab *Tab) Violations(rules ...string) []string {
	tab.t.Helper()
	if !Eval[bool](tab, `() => "axe" in window`) {
		must(tab, chromedp.Evaluate[chromedp.Void](testenv.Axe(tab.t)))
	}
	return Eval[[]string](tab, `async (rules) => {
		const {violations} = await axe.run({preload: false, resultTypes: ["violations"], ...rules && {runOnly: rules}});
		return violations.filter((v) => ["serious", "critical"].includes(v.impact))
			.map((v) => v.id + " at " + v.nodes.map((node) => node.target).join(", ") + ": " + v.nodes[0].failureSummary);
	}`, rules)
}
