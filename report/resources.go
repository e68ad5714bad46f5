package report

import (
	"fmt"
	"strconv"

	"github.com/org/magpie-action/internal/plain"
)

// A Resource is what one device function uses on each side, where that differs.
type Resource struct {
	// Function is base's name for it, or else head's. Renamed is head's if that is another.
	Function string `json:"function"`
	Renamed  string `json:"renamed,omitempty"`
	Arch     string `json:"arch"`
	File     string `json:"file,omitempty"`
	// Base and Head map metrics, such as registers and scratch, to counts or
	// bytes. One is nil for a function that its side lacks.
	Base map[string]int64 `json:"base,omitempty"`
	Head map[string]int64 `json:"head,omitempty"`
}

// A Device is one GPU. What its vendor's tool does not know is zero.
type Device struct {
	Index           int     `json:"index"`
	UUID            string  `json:"uuid,omitempty"`
	Vendor          string  `json:"vendor"` // "nvidia" or "amd"
	Model           string  `json:"model"`
	Arch            string  `json:"arch,omitempty"`
	Driver          string  `json:"driver,omitempty"`
	MemoryBytes     int64   `json:"memory_bytes,omitempty"`
	MaxClockMHz     float64 `json:"max_clock_mhz,omitempty"`
	PowerLimitWatts float64 `json:"power_limit_watts,omitempty"`

	// Samples counts its readings during the run. The next four hold the lowest and the highest.
	Samples        int        `json:"samples"`
	ClockMHz       [2]float64 `json:"clock_mhz,omitzero"`
	MemoryClockMHz [2]float64 `json:"memory_clock_mhz,omitzero"`
	PowerWatts     [2]float64 `json:"power_watts,omitzero"`
	TemperatureC   [2]float64 `json:"temperature_c,omitzero"`
	// Throttled counts, for each reason, the samples in which it held the busy device back.
	Throttled map[string]int `json:"throttled,omitempty"`
	// Foreign describes the processes on it that were no part of the run.
	Foreign []string `json:"foreign_processes,omitempty"`
}

// resourceColumns lists the metrics as they are shown.
var resourceColumns = []struct {
	metric, title string
	optional      bool
}{
	{"registers", "registers", false}, {"vgprs", "VGPRs", false}, {"agprs", "AGPRs", true}, {"sgprs", "SGPRs", true},
	{"spill_stores", "spill stores (B)", false}, {"spill_loads", "spill loads (B)", true},
	{"vgpr_spills", "VGPR spills", false}, {"sgpr_spills", "SGPR spills", true},
	{"scratch", "scratch (B)", false}, {"shared_memory", "shared (B)", true}, {"code_size", "code (B)", true},
}

func (r *Report) resourceSections() []section {
	var sections []section
	for _, k := range r.Kernels {
		if len(k.Resources) > 0 {
			sections = append(sections, resourceSection(k))
		}
	}
	return sections
}

func resourceSection(k Kernel) section {
	s := section{
		title:   "Device functions of " + k.ID + " that changed",
		columns: []plain.Column{{Title: "function", Shrink: true}, {Title: "arch"}, {}},
	}
	if k.Target != "" {
		s.title += " on " + k.Target
	}
	for _, res := range k.Resources {
		name, state := res.Function, ""
		switch {
		case res.Base == nil:
			state = "new"
		case res.Head == nil:
			state = "gone"
		case res.Renamed != "":
			name += " → " + res.Renamed
		}
		s.rows = append(s.rows, []string{name, res.Arch, state})
	}
	for _, c := range resourceColumns {
		// A column of zeros says nothing.
		used := false
		for _, res := range k.Resources {
			used = used || res.Base[c.metric] != 0 || res.Head[c.metric] != 0
		}
		if !used {
			continue
		}
		s.columns = append(s.columns, plain.Column{Title: c.title, Right: true, Optional: c.optional})
		for i, res := range k.Resources {
			s.rows[i] = append(s.rows[i], res.cell(c.metric))
		}
	}
	return s
}

func (res *Resource) cell(metric string) string {
	base, inBase := res.Base[metric]
	head, inHead := res.Head[metric]
	switch {
	case inBase && inHead && base != head:
		return fmt.Sprintf("%d → %d", base, head)
	case inBase || inHead:
		return strconv.FormatInt(max(base, head), 10)
	}
	return ""
}
