package action

import (
	"os"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/internal/testkit/bottest"
	"github.com/org/magpie-action/internal/testkit/githubtest"
	"github.com/org/magpie-action/report"
)

var oneCopy = files{"gemm/copies": "1\n"}

// scaledHub has branches on which oneCopy costs nothing (free), 9% (main), 11%
// (near) and 150% (large). Each holds main.
func scaledHub(t *testing.T) *hub {
	h := newHub(t)
	h.Repo.Commit(bottest.Scaled())
	for branch, bytes := range (files{"free": "0\n", "near": "11\n", "large": "150\n"}) {
		h.Repo.Git("branch", branch, h.Branch("main", files{"gemm/bytes": bytes}))
	}
	return h
}

func (h *hub) retarget(branch string) *step {
	h.Retarget(1, branch)
	return h.run(h.Edited(1, "base"))
}

func TestAcceptanceHasASize(t *testing.T) {
	h := scaledHub(t)
	head := h.open(oneCopy)
	h.run(h.PullEvent(1)).want(1, report.Regression)
	h.say("/magpie accept a copy is safer").want(0, report.Pass)
	h.retarget("near").want(0, report.Pass)
	h.run(h.QueueEvent(1)).want(0, report.Pass)

	h.Retarget(1, "large")
	h.say("/magpie accept before it is measured there").want(2, report.Error)
	h.run(h.Edited(1, "base")).want(1, report.Regression)
	wantIn(t, h.wantChecks(head, "failure", "success", "success", "failure").Output.Summary, "+150", "larger than")
	h.run(h.QueueEvent(1)).want(1, report.Regression)

	h.say("/magpie accept that too").want(0, report.Pass)
	h.run(h.QueueEvent(1)).want(0, report.Pass)
}

func TestMeasuringAgainComparesTheMerge(t *testing.T) {
	h := scaledHub(t)
	h.Repo.Commit(files{"gemm/bytes": "0\n"})
	head := h.open(oneCopy)
	harmlessThen := h.PullEvent(1)
	tip := h.Repo.Commit(files{"gemm/bytes": "30\n"})

	// GitHub's test merge is of the old tip at first.
	for _, fresh := range []bool{false, true} {
		if fresh {
			h.Push(1, head)
		}
		for _, event := range []githubtest.Event{h.CommentEvent(1, "maintainer", "/magpie benchmark"), h.PullTargetEvent(1), harmlessThen} {
			rep := h.run(event).want(1, report.Regression).report()
			if rep.Base.SHA != tip || rep.Head.SHA != head && rep.Head.SHA != h.PullEvent(1).SHA {
				t.Errorf("%s compared %+v with %+v", event.Name, rep.Head, rep.Base)
			}
			wantIn(t, h.onlyComment(), "+30", "merged into base")
		}
	}
}

func TestConflictIsMeasuredFromTheMergeBase(t *testing.T) {
	h := newHub(t)
	fork := h.Repo.Git("rev-parse", "main")
	head := h.Branch("main", slower)
	h.Repo.Commit(takes("gemm", 20))
	h.OpenPull(head)
	if rep := h.say("/magpie benchmark").want(1, report.Regression).report(); rep.Base.SHA != fork || rep.Head.SHA != head {
		t.Errorf("it compared %+v with %+v", rep.Head, rep.Base)
	}
}

func TestOldJobRunAgainGoesByTheNewTarget(t *testing.T) {
	h := scaledHub(t)
	h.OpenPullInto("free", h.Branch("main", oneCopy))
	again := h.step(h.PullEvent(1))
	again.env["GITHUB_RUN_ATTEMPT"] = "2"
	h.Retarget(1, "large")
	again.start().wait().want(1, report.Regression)
}

func TestOtherEditsKeepTheVerdict(t *testing.T) {
	h := scaledHub(t)
	head := h.open(oneCopy)
	// With no cluster to be had, a step that measured would end as an error.
	edit := func() *step { return h.run(h.Edited(1, "title"), "ray-address=http://"+testkit.DownAddress()) }

	h.run(h.Edited(1, "body")).want(1, report.Regression) // there is no verdict to keep
	edit().want(1, "")
	h.retarget("free").want(0, report.Pass)
	edit().want(0, "")
	h.wantChecks(head, "failure", "success")

	// GitHub drops a job that waits, such as a retarget's, for the next in its group.
	h.Retarget(1, "large")
	h.run(h.Edited(1, "title")).want(1, report.Regression)

	head = h.push(hanging(sharedFolder(t)))
	running := h.step(h.PullEvent(1)).start()
	await(t, "the check", func() bool { return len(h.Checks(head)) > 0 })
	edit().want(1, "")
	h.wantChecks(head, "")
	must(t, running.cmd.Process.Signal(os.Interrupt))
	running.wait()
}

func TestCommitStaysBlockedWhileAPullRequestOfItIs(t *testing.T) {
	h := scaledHub(t)
	head := h.open(oneCopy)
	h.run(h.PullEvent(1)).want(1, report.Regression)
	h.run(h.PullEvent(h.OpenPullInto("free", head))).want(0, report.Pass)
	wantIn(t, h.wantChecks(head, "failure", "cancelled").Output.Summary, "#1", "gemm/fwd")

	h.Close(1)
	h.run(h.Changed(1, "closed")).want(0, "")
	wantIn(t, h.wantChecks(head, "failure", "cancelled", "success").Output.Summary, "#2")
	h.Reopen(1)
	h.run(h.Changed(1, "reopened")).want(1, report.Regression)
	h.say("/magpie accept a copy is safer").want(0, report.Pass)
	h.wantChecks(head, "failure", "cancelled", "success", "failure", "success")

	h.retarget("large").want(1, report.Regression)
	h.push(files{"gemm/copies": "0\n"})
	h.run(h.PullEvent(1)).want(0, report.Pass)
	h.wantChecks(head, "failure", "cancelled", "success", "failure", "success", "failure", "success")
}
