package opens

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCountsWhatACommandOpens(t *testing.T) {
	dir := t.TempDir()
	sh := func(line string) {
		t.Helper()
		cmd := exec.Command("sh", "-ec", line)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	sh("mkdir sub; touch twice unread sub/deep target; ln -s target link")
	in := func(name string) string { return filepath.Join(dir, name) }
	flat, deep := Start(nil, []string{dir, in("absent")}), Start([]string{dir}, nil)
	defer flat.Stop()
	defer deep.Stop()
	sh("cat twice twice sub/deep link; ls -l unread; echo >written")
	want := Counts{in("twice"): 2, in("target"): 1, in("written"): 0}
	if diff := cmp.Diff(want, flat.Take()); diff != "" {
		t.Error(diff)
	}
	want[in("sub/deep")] = 1
	if diff := cmp.Diff(want, deep.Take()); diff != "" {
		t.Error(diff)
	}
	sh("cat unread")
	if diff := cmp.Diff(Counts{in("unread"): 1}, deep.Take()); diff != "" {
		t.Error(diff)
	}
}

func TestLostEventsLeaveNothingKnown(t *testing.T) {
	file := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	w := Start(nil, []string{filepath.Dir(file)})
	defer w.Stop()
	w.stopReading()
	for range queueLimit(t) {
		_, _ = os.ReadFile(file)
	}
	if got := w.Take(); got != nil {
		t.Errorf("got %v", got)
	}
}

func queueLimit(t *testing.T) (events int) {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	if _, err := fmt.Sscan(string(text), &events); err != nil || events > 1<<17 {
		t.Skipf("the queue holds %q events", text)
	}
	return events
}

func TestCountsAnArchiveThatIsClosedTwiceInARow(t *testing.T) {
	archive := filepath.Join(t.TempDir(), "lib.a")
	w := Start(nil, []string{filepath.Dir(archive)})
	defer w.Stop()
	if err := os.WriteFile(archive, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	w.Take()
	w.stopReading() // as on a busy machine
	if out, err := exec.Command("sh", "-ec", `exec 3<"$0" 4<"$0"`, archive).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if diff := cmp.Diff(Counts{archive: 2}, w.Take()); diff != "" {
		t.Error(diff)
	}
}
