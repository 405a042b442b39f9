// Package browsertest drives a real Chromium as a person would: by the words on a page. A test
// package that uses it calls testenv.Main.
package browsertest

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devboxes/devboxes/internal/testenv"
)

// patience only turns a hang into a failure.
const patience = 3 * time.Minute

type chromium struct {
	ctx     context.Context
	release context.CancelFunc
}

func (c chromium) Stop() error {
	defer c.release()
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	return chromedp.Cancel(ctx)
}

var shared = testenv.Browser(func(program string) (chromium, error) {
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// Whatever a page names, the browser reaches only loopback.
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // or it will not start as root
	)...)
	ctx, cancel := chromedp.NewContext(allocator)
	c := chromium{ctx, func() { cancel(); release() }}
	if err := chromedp.Do(ctx); err != nil {
		return c, errors.Join(err, c.Stop())
	}
	return c, nil
})

// Tab is a window with cookies of its own. It says yes to every confirm(), and fails its test on any Fault that is left.
type Tab struct {
	t   testing.TB
	ctx context.Context

	mu     sync.Mutex
	faults []string
}

// Open returns an empty Tab on a Desktop, in the light theme.
func Open(t testing.TB) *Tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(shared(t).ctx, chromedp.WithNewBrowserContext())
	tab := &Tab{t: t, ctx: ctx}
	var dialogs sync.WaitGroup
	t.Cleanup(func() {
		assert.Empty(t, tab.Faults())
		cancel()
		dialogs.Wait()
	})
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		tab.note(event)
		if _, ok := event.(*page.EventJavascriptDialogOpening); ok {
			dialogs.Go(func() {
				_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) // the page may have gone
			})
		}
	}))
	// Every Tab is in front, however many are open.
	call(tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	tab.Resize(Desktop)
	tab.Prefer(Light)
	return tab
}

func (tab *Tab) note(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		tab.faults = append(tab.faults, (&chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails}).Error())
	case *page.EventJavascriptDialogOpening:
		if event.Type != page.DialogTypeConfirm {
			tab.faults = append(tab.faults, "a dialog said "+event.Message)
		}
	case *runtime.EventConsoleAPICalled:
		if event.Type == "error" && len(event.Args) > 0 {
			tab.faults = append(tab.faults, "a script logged "+string(event.Args[0].Value)+event.Args[0].Description)
		}
	case *log.EventEntryAdded:
		// A status of 403, or a stream that ends, is a network's error. Tests cause those.
		if event.Entry.Level == log.EntryLevelError && event.Entry.Source != "network" {
			tab.faults = append(tab.faults, event.Entry.URL+": "+event.Entry.Text)
		}
	}
}

// Faults returns and forgets what has gone wrong: a script's error, an alert(), a breach of the content security policy.
func (tab *Tab) Faults() (faults []string) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	faults, tab.faults = tab.faults, nil
	return faults
}
