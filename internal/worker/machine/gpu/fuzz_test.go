package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzNvidiaSMI(f *testing.F) {
	f.Add("-1" + h100[1:])
	fuzzTool(f, func(t tool) reader { return newNvidiaSMI(t) }, newNvidia, oldNvidia, noDriver)
}

func FuzzAMDSMI(f *testing.F) {
	f.Add(`[{"gpu": -1}]`)
	fuzzTool(f, func(t tool) reader { return amdSMI{t} }, newAMD, oldAMD)
}

func FuzzROCmSMI(f *testing.F) {
	f.Add(`{"card-1": {}}`)
	f.Add(`{"card0": {}}` + endOfAnswer + "PID 0 is using 1 DRM device(s):\n0")
	fuzzTool(f, func(t tool) reader { return rocmSMI{t} }, rocm)
}

// A transcript holds a tool's answers in the order of its calls. The answer of a
// call that failed starts with failed.
const (
	endOfAnswer = "\x00"
	failed      = "!"
)

// record returns the transcript of a script, as a reader lists and refreshes its devices.
func record(f *testing.F, newReader func(tool) reader, script string) (transcript string) {
	program := find(machine(f, map[string]string{"smi": script}), "smi")
	r := newReader(tool{run: func(ctx context.Context, args ...string) (string, error) {
		out, err := program.run(ctx, args...)
		if err != nil {
			transcript += failed
		}
		transcript += out + endOfAnswer
		return out, err
	}})
	devices, _ := r.list(f.Context())
	_, _ = r.refresh(f.Context(), devices)
	return transcript
}

func replay(transcript string) tool {
	return tool{name: "smi", run: func(context.Context, ...string) (out string, err error) {
		out, transcript, _ = strings.Cut(transcript, endOfAnswer)
		if message, ok := strings.CutPrefix(out, failed); ok {
			return message, errors.New(message)
		}
		return out, nil
	}}
}

func fuzzTool(f *testing.F, newReader func(tool) reader, scripts ...string) {
	for _, script := range scripts {
		f.Add(record(f, newReader, script))
	}
	f.Fuzz(func(t *testing.T, transcript string) {
		r := newReader(replay(transcript))
		listed, _ := r.list(t.Context())
		refreshed, _ := r.refresh(t.Context(), listed)
		for _, d := range refreshed {
			if bySlot(listed, d.slot) == nil {
				t.Errorf("refreshing added GPU %d", d.slot)
			}
		}
		checkDevices(t, slices.Concat(listed, refreshed))
	})
}

// checkDevices wants devices that can be chosen, stored in a report and shown.
func checkDevices(t *testing.T, devices []Device) {
	t.Helper()
	for _, d := range devices {
		least := min(float64(d.Index), float64(d.MemoryTotal), float64(d.MemoryFree),
			d.ClockMHz, d.MaxClockMHz, d.MemoryClockMHz, d.PowerWatts, d.PowerLimitWatts, d.TemperatureC)
		if least < 0 || slices.ContainsFunc(d.Processes, func(p Process) bool { return p.PID <= 0 || p.Memory < 0 }) {
			t.Errorf("a number is out of range in %+v", d)
		}
	}
	if _, err := json.Marshal(devices); err != nil {
		t.Error(err)
	}
	var info strings.Builder
	err := WriteInfo(&info, devices)
	live := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Cf) }
	if err != nil || !utf8.ValidString(info.String()) || strings.ContainsFunc(info.String(), live) {
		t.Errorf("shown as %q, %v", info.String(), err)
	}
}
