package report

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/google/go-cmp/cmp"

	"github.com/org/magpie-action/internal/testkit"
)

var screenshots = flag.String("screenshots", "", "save pictures of the HTML pages in this `folder`")

// chromium starts a headless browser that can reach nothing but loopback.
func chromium(t testing.TB) context.Context {
	t.Helper()
	opts := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testkit.Tool(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, opts...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting chromium: %v", err)
	}
	return ctx
}

// A tab shows pages from a server of its own. Its test fails if a page asks for
// anything, throws, or breaks its own Content-Security-Policy.
type tab struct {
	t   testing.TB
	ctx context.Context
	url string

	mu       sync.Mutex
	page     string
	problems []string
}

func newTab(browser context.Context, t testing.TB) *tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(browser)
	b := &tab{t: t, ctx: ctx}
	server := httptest.NewServer(b)
	b.url = server.URL + "/"
	t.Cleanup(func() {
		cancel()
		server.Close()
		for _, problem := range b.takeProblems() {
			t.Error(problem)
		}
	})
	b.resize(1280)
	b.check(chromedp.Listen(ctx, func(event any) {
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if e.Request.URL != b.url {
				b.complain("the page asked for %s", e.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			b.complain("the script threw %v", e.ExceptionDetails)
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" {
				b.complain("the console has %s", e.Entry.Text)
			}
		}
	}))
	return b
}

func (b *tab) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/" {
		b.complain("the server was asked for %s", r.URL)
	}
	b.mu.Lock()
	page := b.page
	b.mu.Unlock()
	w.Header().Set("Content-Type", "text/html") // the page must name its own charset
	_, _ = io.WriteString(w, page)
}

func (b *tab) complain(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.problems = append(b.problems, fmt.Sprintf(format, args...))
}

func (b *tab) takeProblems() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	problems := b.problems
	b.problems = nil
	return problems
}

func (b *tab) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) open(page string) {
	b.t.Helper()
	b.mu.Lock()
	b.page = page
	b.mu.Unlock()
	b.check(chromedp.Do(b.ctx, chromedp.Navigate(b.url)))
}

func (b *tab) resize(width int64) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 900)))
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	b.check(err)
}

func (b *tab) press(keys ...string) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, chromedp.KeyEvent(strings.Join(keys, ""))))
}

func (b *tab) focus(selector string) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, chromedp.Focus(chromedp.CSS(selector))))
}

// settle waits for the frame in which charts are drawn.
func (b *tab) settle() {
	b.t.Helper()
	eval[bool](b, `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`)
}

// eval returns the value of an expression, in which all(SELECTOR) lists elements
// and shown(SELECTOR) those that are displayed.
func eval[T any](b *tab, expression string) T {
	b.t.Helper()
	const helpers = `const all = (s) => [...document.querySelectorAll(s)], shown = (s) => all(s).filter((e) => e.checkVisibility());`
	v, err := chromedp.Run(b.ctx, chromedp.Evaluate[T]("{"+helpers+expression+"}", chromedp.EvalAwaitPromise))
	b.check(err)
	return v
}

func expect[T any](b *tab, expression string, want T) {
	b.t.Helper()
	if diff := cmp.Diff(want, eval[T](b, expression)); diff != "" {
		b.t.Errorf("%s (-want +got):\n%s", expression, diff)
	}
}

// names lists the cases on show.
func (b *tab) names() []string {
	b.t.Helper()
	return eval[[]string](b, `shown("#cases th code").map((e) => e.textContent)`)
}

func (b *tab) wantNames(want ...string) {
	b.t.Helper()
	if got := b.names(); !slices.Equal(got, want) {
		b.t.Errorf("the table shows %q, want %q", got, want)
	}
}

func (b *tab) screenshot(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	b.check(err)
	b.check(os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644))
}
