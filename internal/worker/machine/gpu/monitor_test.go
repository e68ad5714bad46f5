package gpu

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"github.com/org/magpie-action/internal/testkit"
)

// A moment is one sample: the device's state, and our children at the time.
type moment struct {
	clock, load float64
	throttle    string
	pids        []int
	ours        string
}

func (m moment) device() (Device, family) {
	d := Device{Model: "X", ClockMHz: m.clock, Utilization: &m.load}
	if m.throttle != "" {
		d.Throttle = []string{m.throttle}
	}
	for _, pid := range m.pids {
		d.Processes = append(d.Processes, Process{PID: pid})
	}
	return d, strings.Fields(m.ours)
}

func TestDisturbances(t *testing.T) {
	for name, test := range map[string]struct {
		during  []moment
		after   moment
		want    string
		foreign int
	}{
		"idle clocks":        {during: []moment{{clock: 210, throttle: unnamed}, {clock: 1900, load: 99}, {clock: 210, throttle: thermal}}},
		"a steady power cap": {during: []moment{{1750, 99, powerCap, nil, ""}, {1700, 99, powerCap, nil, ""}, {1720, 99, powerCap, nil, ""}}},
		"one dip":            {during: []moment{{1900, 99, "", nil, ""}, {1300, 99, powerCap, nil, ""}}},
		"a power cap that bites": {
			during: []moment{{1900, 99, "", nil, ""}, {1400, 99, powerCap, nil, ""}, {1300, 99, powerCap, nil, ""}},
			want:   "GPU 0 (X) was throttled during the run (power cap) from 1900 to 1300 MHz",
		},
		"heat": {during: []moment{{900, 99, thermal, nil, ""}}, want: "GPU 0 (X) was throttled during the run (temperature)"},

		"our runs, under the host's ids": {during: []moment{{}, {pids: []int{901}, ours: "5"}, {pids: []int{902}, ours: "6 7"}, {pids: []int{902}, ours: "7"}, {}}},
		"our server":                     {during: []moment{{pids: []int{901}, ours: "5"}, {pids: []int{901}, ours: "5 6"}, {pids: []int{901}, ours: "5"}}, after: moment{pids: []int{901}, ours: "5"}},
		"ours, slow to be forgotten":     {during: []moment{{pids: []int{900}}, {pids: []int{901}, ours: "5"}, {pids: []int{901}}}},
		"a job throughout": {
			during: []moment{{pids: []int{7}}, {pids: []int{7}}}, after: moment{load: 80, pids: []int{7}},
			want: "GPU 0 (X) was shared during the run with process 7", foreign: 1,
		},
		"a job that came and went": {
			during: []moment{{}, {pids: []int{7}, ours: "5"}, {pids: []int{7}, ours: "6"}, {pids: []int{7}, ours: "8"}, {}},
			want:   "GPU 0 (X) was shared during the run with process 7", foreign: 1,
		},
		"a job that came at the end": {
			during: []moment{{}, {pids: []int{7}}}, after: moment{load: 50, pids: []int{7}},
			want: "GPU 0 (X) was shared during the run with process 7", foreign: 1,
		},
		"a notebook that only holds memory": {during: []moment{{pids: []int{7}}, {pids: []int{7}}}, after: moment{pids: []int{7}}, foreign: 1},
	} {
		tr := newTrack(test.during[0].device())
		for _, m := range test.during[1:] {
			tr.add(m.device())
		}
		tr.settle(test.after.device())
		s := summarize([]*track{tr}, 1, 0)
		if got := strings.Join(s.Disturbances, "; "); got != test.want || len(s.Devices[0].Foreign) != test.foreign {
			t.Errorf("%s: got %q and foreign %v, want %q", name, got, s.Devices[0].Foreign, test.want)
		}
	}
}

func TestOnlyTheDevicesUsedCount(t *testing.T) {
	// Each device has a job of someone else's throughout.
	for ourDevice, want := range map[int]string{-1: "GPU 0", 0: "GPU 0", 2: "GPU 2"} {
		var tracks []*track
		for i := range 3 {
			job, during := moment{pids: []int{7}}, moment{pids: []int{7}, ours: "5"}
			if i == ourDevice {
				during.pids = []int{7, 901}
			}
			tr := newTrack(job.device())
			tr.add(during.device())
			tr.add(job.device())
			tr.Device.Index, tracks = i, append(tracks, tr)
		}
		if got := summarize(tracks, 3, 0).Disturbances; len(got) != 1 || !strings.HasPrefix(got[0], want) {
			t.Errorf("on device %d: got %q", ourDevice, got)
		}
	}
}

const liveNvidia = `echo "$1" >>$HERE/calls
case $1 in
--query-gpu=*) echo "0, GPU-a, 570, 9.0, Disabled, 100, 90, 100, 1980, 2619, 70, 700, 30, 0, 0x0, Other"
  echo "1, GPU-b, 570, 9.0, Disabled, 100, 90, $(cat $HERE/clock), 1980, 2619, 300, 700, 60, 90, 0x0, H100" ;;
*) echo 'GPU-a, 1, 5, elsewhere'; echo 'GPU-b, 990001, 5, server' ;;
esac`

func TestWatch(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("skipped: only Linux lists a process's children")
	}
	defer func(d time.Duration) { settleTime = d }(settleTime)
	settleTime = 0
	for _, ownServer := range []bool{true, false} {
		env := machine(t, map[string]string{"nvidia-smi": liveNvidia}).With(map[string]string{cudaVar: "1"})
		setClock := func(mhz string) {
			if err := renameio.WriteFile(filepath.Join(env["HERE"], "clock"), []byte(mhz), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		setClock("1900")
		server := exec.Command("sleep", "600")
		if ownServer {
			if err := server.Start(); err != nil {
				t.Fatal(err)
			}
		}
		m := Watch(t.Context(), env, time.Millisecond)
		setClock("1500")
		sampled := testkit.Eventually(func() bool {
			calls, _ := os.ReadFile(filepath.Join(env["HERE"], "calls"))
			return strings.Count(string(calls), "--query-gpu") >= 3
		})
		s := m.Stop()
		if ownServer {
			_ = server.Process.Kill()
			_ = server.Wait()
		}
		var want []string
		if !ownServer {
			want = []string{"GPU 1 (H100) was shared during the run with process 990001 (server)"}
		}
		if !sampled || s.SampleCount < 3 || len(s.Devices) != 1 || s.ClockMHz.Min != 1500 || s.ClockMHz.Max != 1900 || !slices.Equal(s.Disturbances, want) {
			t.Errorf("with a server of our own %v: got %+v", ownServer, s)
		}
		text, _ := json.Marshal(m.Stop())
		for _, key := range []string{`"sample_count":`, `"duration_sec":`, `"temperature_c":{"min":60,"max":60,"avg":60}`, `"gpu_clock_mhz":{`, `"mem_clock_mhz":{`, `"power_watts":{`} {
			if !strings.Contains(string(text), key) {
				t.Errorf("no %s in %s", key, text)
			}
		}
	}
}

func TestWatchWithoutDevices(t *testing.T) {
	for _, scripts := range []map[string]string{nil, {"nvidia-smi": noDriver}} {
		if s := Watch(t.Context(), machine(t, scripts), time.Millisecond).Stop(); s.SampleCount != 0 || s.Devices != nil {
			t.Errorf("got %+v", s)
		}
	}
}
