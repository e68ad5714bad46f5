package profile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/org/magpie-action/report"
)

func (j *Job) metrix(ctx context.Context, dir string, target []string, found *findings) error {
	s := j.own()
	output := filepath.Join(dir, "metrix.json")
	timeout := cmp.Or(s.Timeout, j.Settings.Timeout, defaultTimeout)
	args := []string{
		"profile", "--output", output, "--num-replays", strconv.Itoa(max(s.Replays, 1)),
		"--timeout", strconv.Itoa(int(math.Ceil(timeout.Seconds()))), "--aggregate",
	}
	if err := j.exec(ctx, j.Program.Dir, args, option("--profile", s.Profile), option("--metrics", strings.Join(j.expand(s.Metrics), ",")),
		option("--kernel", s.KernelFilter), j.expand(s.Args), []string{"--"}, target); err != nil {
		return err
	}
	if err := readMetrix(output, found); err != nil && !errors.Is(err, os.ErrNotExist) {
		return j.unreadable(err)
	}
	return nil
}

type spread struct {
	Min, Max, Avg float64
	Count         int
	Unit          string
}

// readMetrix gives each metric as its plain mean over the functions.
func readMetrix(path string, found *findings) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	var kernels map[string]struct {
		Duration *spread `json:"duration_us"`
		Metrics  map[string]spread
	}
	if err := json.Unmarshal(data, &kernels); err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	values := map[string][]spread{}
	for _, name := range slices.Sorted(maps.Keys(kernels)) {
		k := kernels[name]
		calls := 1
		if k.Duration == nil || ofRuntime(name) {
			continue
		}
		for metric, s := range k.Metrics {
			values[metric] = append(values[metric], s)
			calls = max(calls, s.Count)
		}
		d := k.Duration
		found.add(report.ProfiledCalls{Name: name, Calls: calls, Total: float64(calls) * d.Avg / 1e6, Min: d.Min / 1e6, Max: d.Max / 1e6})
	}
	for _, metric := range slices.Sorted(maps.Keys(values)) {
		c := report.Counter{Name: cmp.Or(metrixNames[metric], metric), Unit: values[metric][0].Unit}
		for _, s := range values[metric] {
			c.Value += s.Avg / float64(len(values[metric]))
		}
		found.count(c)
	}
	return nil
}

// metrixNames holds the names that AMD's Magpie reports.
var metrixNames = map[string]string{
	"memory.hbm_read_bandwidth": "HBM_Read_BW", "memory.hbm_write_bandwidth": "HBM_Write_BW",
	"memory.hbm_bandwidth_utilization": "HBM_BW_Util", "memory.l2_bandwidth": "L2_BW",
	"memory.bytes_transferred_hbm": "HBM_Bytes", "memory.bytes_transferred_l1": "L1_Bytes", "memory.bytes_transferred_l2": "L2_Bytes",
	"memory.l1_hit_rate": "L1_HitRate", "memory.l2_hit_rate": "L2_HitRate", "memory.coalescing_efficiency": "Coalescing_Eff",
	"memory.global_load_efficiency": "Global_Load_Eff", "memory.global_store_efficiency": "Global_Store_Eff",
	"memory.lds_bank_conflicts": "LDS_Conflicts", "memory.atomic_latency": "Atomic_Latency",
	"compute.total_flops": "Total_FLOPs", "compute.hbm_gflops": "HBM_GFLOPS",
	"compute.hbm_arithmetic_intensity": "HBM_Arith_Intensity",
	"compute.l1_arithmetic_intensity":  "L1_Arith_Intensity", "compute.l2_arithmetic_intensity": "L2_Arith_Intensity",
}
