package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

func run[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	result, err := run(tab, action)
	require.NoError(tab.t, err)
	return result
}

func call[P, R any](tab *Tab, command cdp.Command[P, R], params P) R {
	tab.t.Helper()
	return must(tab, func(ctx context.Context, target *chromedp.Target) (R, error) {
		return cdp.Call(ctx, target, command, params)
	})
}

// applied is a call of a function in the page, as if a person had caused it.
func applied[T any](function string, args ...any) chromedp.Action[T] {
	list, _ := json.Marshal(append([]any{}, args...))
	return chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, list), chromedp.EvalAwaitPromise,
		func(p *runtime.EvaluateParams) { p.UserGesture = new(true) })
}

// Eval returns what a JavaScript function makes of args.
func Eval[T any](tab *Tab, function string, args ...any) T {
	tab.t.Helper()
	return must(tab, applied[T](function, args...))
}

// Until waits for a JavaScript function to return true, on this page or on one that replaces it.
func (tab *Tab) Until(function string, args ...any) {
	tab.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		holds, err := run(tab, applied[bool](function, args...))
		if holds {
			return
		} else if time.Now().After(deadline) {
			require.FailNow(tab.t, "gave up waiting", "for %s of %q (%v) at %s, which says:\n%s", function, args, err, tab.URL(), tab.Text("body"))
		}
	}
}

// URL is where the Tab is.
func (tab *Tab) URL() string { tab.t.Helper(); return Eval[string](tab, `() => location.href`) }

// Status is that of the page's response.
func (tab *Tab) Status() int {
	tab.t.Helper()
	return Eval[int](tab, `() => performance.getEntriesByType("navigation")[0].responseStatus`)
}

// Texts returns what can be read in each element that a selector matches.
func (tab *Tab) Texts(selector string) []string {
	tab.t.Helper()
	return Eval[[]string](tab, `(selector) => [...document.querySelectorAll(selector)].map((e) => e.innerText ?? e.textContent)`, selector)
}

// Text returns what can be read in the first.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	return Eval[string](tab, `(selector) => document.querySelector(selector)?.innerText ?? ""`, selector)
}

// Shows waits until some words can be read in an element that a selector matches.
func (tab *Tab) Shows(selector, words string) {
	tab.t.Helper()
	tab.Until(`(selector, words) => [...document.querySelectorAll(selector)].some((e) => e.checkVisibility() && (e.innerText ?? e.textContent).includes(words))`, selector, words)
}

// Lacks waits until a selector matches nothing that can be seen.
func (tab *Tab) Lacks(selector string) {
	tab.t.Helper()
	tab.Until(`(selector) => ![...document.querySelectorAll(selector)].some((e) => e.checkVisibility())`, selector)
}

// Stays marks the page, and returns a check that no other has been loaded since.
func (tab *Tab) Stays() (check func()) {
	tab.t.Helper()
	Eval[bool](tab, `() => window.kept = true`)
	return func() {
		tab.t.Helper()
		require.True(tab.t, Eval[bool](tab, `() => "kept" in window`), "the page was loaded again")
	}
}

// leave waits for the page that an act leads to.
func (tab *Tab) leave(act func()) {
	tab.t.Helper()
	tab.Until(`() => window.left = true`)
	act()
	tab.Until(`() => !("left" in window) && document.readyState === "complete"`)
}

// Visit loads an address.
func (tab *Tab) Visit(address string) {
	tab.t.Helper()
	tab.leave(func() {
		require.Empty(tab.t, call(tab, page.Navigate, page.NavigateParams{URL: address}).ErrorText, address)
	})
}

// Reload loads the page again.
func (tab *Tab) Reload() {
	tab.t.Helper()
	tab.leave(func() { call(tab, page.Reload, page.ReloadParams{}) })
}

// It finds and clicks in one step, since a live page can move between two.
const click = `(label) => {
	const controls = [...document.querySelectorAll("a, button, summary, label")].filter((e) => e.checkVisibility());
	const control = controls.find((e) => e.innerText.trim() === label) ?? controls.find((e) => e.innerText.includes(label));
	if (!control || control.disabled) return false;
	control.scrollIntoView({block: "center"});
	const box = control.getClientRects()[0];
	if (!control.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
	control.click();
	return true;
}`

// Click waits for a control with that label that nothing covers, and clicks it.
func (tab *Tab) Click(label string) { tab.t.Helper(); tab.Until(click, label) }

// Press is Click for a control that leads to a page, which it waits for.
func (tab *Tab) Press(label string) { tab.t.Helper(); tab.leave(func() { tab.Click(label) }) }

const field = `(label) => [...document.querySelectorAll("label")].find((e) => e.textContent.trim() === label && e.control?.checkVisibility())?.control`

// Type replaces what is in the field with that label.
func (tab *Tab) Type(label, text string) {
	tab.t.Helper()
	tab.Until(`(label) => { const e = (`+field+`)(label); e?.focus(); e?.select(); return document.activeElement === e }`, label)
	call(tab, input.InsertText, input.InsertTextParams{Text: text})
}

// Choose picks the option with that text or value.
func (tab *Tab) Choose(label, option string) {
	tab.t.Helper()
	tab.Until(`(label, option) => {
		const e = (`+field+`)(label), chosen = [...e.options].find((o) => o.text === option || o.value === option);
		chosen.selected = true;
		return ["input", "change"].every((type) => e.dispatchEvent(new Event(type, {bubbles: true})));
	}`, label, option)
}

// Attach gives files to the field with that label.
func (tab *Tab) Attach(label string, files ...string) {
	tab.t.Helper()
	control := Eval[*runtime.RemoteObject](tab, field, label)
	call(tab, dom.SetFileInputFiles, dom.SetFileInputFilesParams{ObjectID: control.ObjectID, Files: files})
}

// Value is what is in the field with that label.
func (tab *Tab) Value(label string) string {
	tab.t.Helper()
	return Eval[string](tab, `(label) => (`+field+`)(label).value`, label)
}

// Copied clicks a control, and returns what that puts on the clipboard. All Tabs share one.
func (tab *Tab) Copied(label string) string {
	tab.t.Helper()
	for _, name := range []string{"clipboard-read", "clipboard-write"} {
		_, err := chromedp.CallBrowser(tab.ctx, browser.SetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: name}, Setting: browser.PermissionSettingGranted,
			BrowserContextID: chromedp.FromContext(tab.ctx).BrowserContextID,
		})
		require.NoError(tab.t, err)
	}
	Eval[chromedp.Void](tab, `() => navigator.clipboard.writeText("")`)
	tab.Click(label)
	tab.Until(`async () => await navigator.clipboard.readText() !== ""`)
	return Eval[string](tab, `() => navigator.clipboard.readText()`)
}
