package harness

import (
	"slices"
	"strconv"
	"strings"

	"github.com/org/magpie-action/report"
)

// allKernels names the row of totals, which still compares when a change fuses
// kernels and so renames them.
const allKernels = "(all kernels)"

func findRocprofTrace(text string) *profile {
	return findProfile(text, "Timestamp", "kernelname", "starttimestamp", "endtimestamp")
}

func findRocprofStats(text string) *profile {
	return findProfile(text, "Calls", "name", "calls", "totaldurationns", "averagens")
}

func isRocprof(in *input) bool {
	return findRocprofTrace(in.text) != nil || findRocprofStats(in.text) != nil
}

// isRocprofCompanion reports whether rocprofv3 wrote the file beside a better
// one for the same process. Only its name tells API statistics from a kernel's.
func isRocprofCompanion(path string, sorted []string) bool {
	for _, kind := range []string{
		"kernel_stats", "agent_info", "domain_stats", "counter_collection",
		"hip_api_stats", "hip_api_trace", "hip_stats", "hsa_api_stats", "hsa_api_trace", "hsa_stats",
		"marker_api_stats", "marker_api_trace", "rccl_api_stats", "rccl_api_trace",
		"memory_copy_stats", "memory_copy_trace", "memory_allocation_stats", "memory_allocation_trace",
		"scratch_memory_stats", "scratch_memory_trace",
	} {
		if prefix, ok := strings.CutSuffix(path, kind+".csv"); ok {
			_, hasTrace := slices.BinarySearch(sorted, prefix+"kernel_trace.csv")
			return hasTrace || kind != "kernel_stats"
		}
	}
	return false
}

func readRocprof(c *collector, in *input) {
	if p := findRocprofTrace(in.text); p != nil {
		readRocprofTrace(c, p)
	} else if p := findRocprofStats(in.text); p != nil {
		readRocprofStats(c, p)
	}
}

// kernelRole keeps the runtime's own copy and fill kernels from gating.
func kernelRole(r *row) role {
	if strings.HasPrefix(r.name, "__amd_rocclr_") {
		return shown
	}
	return primary
}

func readRocprofTrace(c *collector, p *profile) {
	kernel, start, end := p.column("kernelname"), p.column("starttimestamp"), p.column("endtimestamp")
	x, y, z := p.column("gridsizex", "gridsize"), p.column("gridsizey"), p.column("gridsizez")
	// A file of counters repeats a dispatch for each of them.
	dispatch, repeats, previous := p.column("dispatchid"), p.column("countername") >= 0, ""
	rows, total := kernelRows{}, (*row)(nil)
	for record := range p.records(c, max(kernel, start, end, x, y, z)) {
		if repeats && field(record, dispatch) == previous {
			continue
		}
		previous = field(record, dispatch)
		if total == nil {
			total = c.row(allKernels)
		}
		r := rows.row(c, field(record, kernel), field(record, x)+"x"+field(record, y)+"x"+field(record, z))
		noteLaunch(r, previous)
		// Timestamps are too large for a float64 to keep their nanoseconds.
		from, errFrom := strconv.ParseUint(field(record, start), 10, 64)
		to, errTo := strconv.ParseUint(field(record, end), 10, 64)
		if errFrom != nil || errTo != nil {
			r.fail(report.FaultNoNumber, "its timestamps are not whole numbers: "+field(record, start)+" to "+field(record, end))
			continue
		}
		isFirst, ns := len(r.series) == 0, float64(int64(to-from))
		c.add(r, sample{metric: "time", value: ns, unit: "ns", role: kernelRole(r)})
		addKernelTotals(c, r, total, ns, 1)
		if isFirst {
			addKernelResources(c, r, p, record)
		}
	}
}

func addKernelTotals(c *collector, r, total *row, ns, calls float64) {
	for _, r := range [...]*row{r, total} {
		c.add(r, sample{metric: "total_time", value: ns, unit: "ns", summed: true})
		c.add(r, sample{metric: "calls", value: calls, better: Info, summed: true})
	}
}

// addKernelResources records what a rise in shows that registers spill.
func addKernelResources(c *collector, r *row, p *profile, record []string) {
	for _, s := range []sample{
		{metric: "VGPR_Count"}, {metric: "Accum_VGPR_Count"}, {metric: "SGPR_Count"},
		{metric: "Scratch_Size", unit: bytesUnit}, {metric: "LDS_Block_Size", unit: bytesUnit},
	} {
		s.better, s.exact = Lower, true
		c.addText(r, field(record, p.column(columnID(s.metric))), decimalPoint, s)
	}
}

func readRocprofStats(c *collector, p *profile) {
	name, calls, sum, average := p.column("name"), p.column("calls"), p.column("totaldurationns"), p.column("averagens")
	style, rows := p.style(c, average, p.column("percentage"), sum), kernelRows{}
	for record := range p.records(c, max(name, calls, sum, average)) {
		total, r := c.row(allKernels), rows.row(c, field(record, name), "")
		c.addText(r, field(record, average), style, sample{metric: "AverageNs", unit: "ns", role: kernelRole(r)})
		ns, _ := style.parse(field(record, sum))
		count, _ := style.parse(field(record, calls))
		addKernelTotals(c, r, total, ns, count)
	}
}
