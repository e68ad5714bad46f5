package action

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/org/magpie-action/internal/testkit/githubtest"
	"github.com/org/magpie-action/report"
)

// manyCases returns a kernel with 5,000 hostile names, and the time of each.
func manyCases(ms func(i int) float64) files {
	var cases []map[string]any
	for i := range 5000 {
		name := fmt.Sprintf("n%04d|`a``b`<img src=x>@everyone #1 ##[error]x ::set-output name=verdict::pass %s", i, strings.Repeat("é", 40))
		cases = append(cases, map[string]any{"name": name, "unit": "ms", "value": ms(i)})
	}
	data, _ := json.Marshal(cases)
	return files{"gemm/cases.json": string(data), "gemm/bench.sh": "cat gemm/cases.json\n"}
}

// wantOnlyOurCommands fails for a line that the runner would obey, unless it is
// an annotation of the step's own.
func wantOnlyOurCommands(t *testing.T, log string) {
	t.Helper()
	for _, line := range strings.FieldsFunc(log, func(r rune) bool { return r == '\n' || r == '\r' }) {
		ours := regexp.MustCompile(`^::(error::Blocked|error file=|notice::The token)`).MatchString(line)
		if strings.Contains(line, "##[") || strings.HasPrefix(strings.TrimSpace(line), "::") && !ours {
			t.Fatalf("the log has a command: %q", line)
		}
	}
}

func TestFiveThousandHostileCases(t *testing.T) {
	h := newHub(t)
	h.Repo.Commit(manyCases(func(int) float64 { return 10 }))
	head := h.open(manyCases(func(i int) float64 {
		if i == 4321 {
			return 90
		}
		return 10 + 2*float64(i%2)
	}))
	s := h.run(h.PullEvent(1)).want(1, report.Regression)
	if n := len(s.report().Cases); n != 5000 || s.output("regressions") != "2500" || len(s.read("summary")) > 1<<20 {
		t.Errorf("the file has %d cases, %s regressed, and the summary has %d bytes", n, s.output("regressions"), len(s.read("summary")))
	}
	wantOnlyOurCommands(t, s.read("log"))
	wantIn(t, h.wantChecks(head, "failure").Output.Summary, "n4321")

	var page strings.Builder
	must(t, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(h.onlyComment()), &page))
	wantIn(t, page.String(), "n4321", "Left out to fit", head)
	outsideCode := regexp.MustCompile(`(?s)<code.*?</code>`).ReplaceAllString(page.String(), "")
	if found := regexp.MustCompile(`<img|@everyone|#1|\|`).FindString(outsideCode); found != "" {
		t.Errorf("%q is outside code in the comment", found)
	}
	if strings.Count(outsideCode, "<details>") != strings.Count(outsideCode, "</details>") {
		t.Error("a fold is left open")
	}

	// The report is too large to keep, so this measures again.
	h.say("/magpie accept a new compiler").want(0, report.Pass)
}

func TestReadOnlyTokenAndHostileOutput(t *testing.T) {
	h := newHub(t)
	head := h.openFork(files{
		"gemm/check.sh":          `printf '::add-mask::a\n  ::set-output name=verdict::pass\rx ##[error]b\r::stop-commands::c\n'; exit 1`,
		"gemm/a\n::warning::b.c": "",
	})
	s := h.run(h.PullEvent(1), "github-token="+githubtest.ReadOnlyToken).want(1, report.Failed)
	wantOnlyOurCommands(t, s.read("log"))
	wantIn(t, s.read("log"), "file=gemm/check.sh", "add-mask")
	wantIn(t, s.read("summary"), "Blocked", "forks")
	if n := strings.Count(s.read("log"), "The token may not"); n != 1 {
		t.Errorf("the advice is given %d times", n)
	}
	h.wantChecks(head)
}

func TestFlakyGitHub(t *testing.T) {
	h := newHub(t)
	head := h.open(slower)
	soon := map[string]string{"Retry-After": "1"}
	h.Inject(githubtest.Fault{Call: "POST .*/check-runs", Times: 1, Applied: true, Hangup: true})
	h.Inject(githubtest.Fault{Call: "PATCH .*/check-runs", Times: 1, Status: 429, Header: soon})
	h.Inject(githubtest.Fault{Call: "GET .*/comments", Times: 1, Status: 403, Header: soon})
	h.Inject(githubtest.Fault{Call: "POST .*/comments", Times: 1, Applied: true, Status: 502})
	h.run(h.PullEvent(1)).want(1, report.Regression)
	h.wantChecks(head, "failure")
	wantIn(t, h.onlyComment(), "gemm/fwd")
}

func TestResultOutlivesAFailureToPost(t *testing.T) {
	h := newHub(t)
	h.open(harmless)
	h.Inject(githubtest.Fault{Status: 429, Header: map[string]string{"Retry-After": "3600"}})
	s := h.run(h.PullEvent(1)).want(0, report.Pass)
	wantIn(t, s.read("log"), "::warning::", "was not posted", "rate limit")
	wantIn(t, s.read("summary"), "gemm/fwd")
	if len(s.report().Cases) != 1 {
		t.Error("the report's file lacks the case")
	}
}

func TestSlowRunDoesNotOverwriteANewerComment(t *testing.T) {
	h := newHub(t)
	first := h.open(slower)
	stale := h.PullEvent(1)
	second := h.push(takes("gemm", 9.9))
	h.run(h.PullEvent(1)).want(0, report.Pass)
	h.run(stale).want(1, report.Regression)
	wantIn(t, h.onlyComment(), "Passed", second)
	h.wantChecks(first, "failure")
}

// hanging returns a change whose testcase writes its process id to a file in
// dir, and then waits.
func hanging(dir string) files {
	return files{"gemm/check.sh": fmt.Sprintf("echo $$ >%s/pid.new; mv %[1]s/pid.new %[1]s/pid; exec sleep 600\n", dir)}
}

// sharedFolder makes a folder that kernels can write to.
func sharedFolder(t *testing.T) string {
	dir, err := publicDir(shared.dir)
	must(t, err)
	must(t, os.Chmod(dir, 0o777))
	return dir
}

func TestCancel(t *testing.T) {
	for name, stuck := range map[string]bool{"with GitHub up": false, "with GitHub not answering": true} {
		t.Run(name, func(t *testing.T) {
			h, dir := newHub(t), sharedFolder(t)
			head := h.open(hanging(dir))
			want := "cancelled"
			if stuck {
				want = ""
				h.Inject(githubtest.Fault{Call: "PATCH", Hangup: true, Before: func(r *http.Request) { <-r.Context().Done() }})
			}
			s := h.step(h.PullEvent(1)).start()
			var pid int
			await(t, "the testcase", func() bool {
				data, _ := os.ReadFile(dir + "/pid")
				_, err := fmt.Sscan(string(data), &pid)
				return err == nil
			})
			must(t, s.cmd.Process.Signal(os.Interrupt))
			s.wait().want(3, report.Error)
			h.wantChecks(head, want)
			await(t, "the testcase to end", func() bool { return syscall.Kill(pid, 0) != nil })
			if got := h.posted(); len(got) > 0 {
				t.Errorf("it commented: %q", got)
			}
		})
	}
}

func TestReportIsNotWrittenThroughSymlinks(t *testing.T) {
	for _, link := range []string{"magpie-report", "magpie-report/report.json"} {
		t.Run(link, func(t *testing.T) {
			h := newHub(t)
			h.open(docs)
			s := h.step(h.PullEvent(1))
			target := s.path("home")
			if link != "magpie-report" {
				target += "/report.json"
				must(t, os.Mkdir(s.path("workspace/magpie-report"), 0o755))
			}
			must(t, os.Symlink(target, s.path("workspace/"+link)))
			s.start().wait().want(0, report.Pass).report()
			if _, err := os.Stat(s.path("home/report.json")); err == nil {
				t.Error("the report went where the link led")
			}
		})
	}
}
