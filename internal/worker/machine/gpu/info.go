package gpu

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/org/magpie-action/internal/plain"
)

// WriteInfo describes the devices to a person.
func WriteInfo(w io.Writer, devices []Device) error {
	var b strings.Builder
	if len(devices) == 0 {
		b.WriteString("No GPU was found with nvidia-smi, amd-smi or rocm-smi.\n")
	}
	for i, d := range devices {
		if i > 0 {
			b.WriteString("\n")
		}
		fmt.Fprintf(&b, "GPU %d: %s\n", d.Index, plain.Line(d.Model))
		for _, fact := range d.facts() {
			if fact[1] != "" {
				fmt.Fprintf(&b, "  %-14s%s\n", fact[0], plain.Line(fact[1]))
			}
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (d Device) facts() [][2]string {
	memory := ""
	if d.MemoryTotal > 0 {
		memory = gibibytes(d.MemoryFree) + " free of " + gibibytes(d.MemoryTotal)
	}
	facts := [][2]string{
		{"Vendor", strings.ToUpper(d.Vendor)}, {"Architecture", d.Arch}, {"Driver", d.Driver}, {"UUID", d.UUID},
		{"Memory", memory}, {"Clock", amount(d.ClockMHz, d.MaxClockMHz, "MHz")}, {"Memory clock", amount(d.MemoryClockMHz, 0, "MHz")},
		{"Power", amount(d.PowerWatts, d.PowerLimitWatts, "W")}, {"Temperature", amount(d.TemperatureC, 0, "°C")},
		{"Throttled by", strings.Join(d.Throttle, ", ")},
	}
	for _, uuid := range d.Instances {
		facts = append(facts, [2]string{"MIG instance", uuid})
	}
	for _, p := range d.Processes {
		facts = append(facts, [2]string{"Used by", p.String()})
	}
	return facts
}

func amount(value, limit float64, unit string) string {
	switch {
	case value == 0:
		return ""
	case limit == 0:
		return fmt.Sprintf("%.0f %s", value, unit)
	}
	return fmt.Sprintf("%.0f of %.0f %s", value, limit, unit)
}

func gibibytes(n int64) string { return fmt.Sprintf("%.1f GiB", float64(n)/(1<<30)) }

// String leaves out the program's folder, which may name its owner.
func (p Process) String() string {
	if p.Name == "" {
		return fmt.Sprintf("process %d", p.PID)
	}
	return fmt.Sprintf("process %d (%s)", p.PID, plain.Truncate(plain.Line(path.Base(p.Name)), 60))
}
