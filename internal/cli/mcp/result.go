package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/amd"
	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/report"
)

// resultOf returns the keys that AMD's tool would, beside the verdict and the
// gist of Magpie's own report. The error says that the run failed, which a
// regression has not.
func resultOf(rep *report.Report) (object, error) {
	own, err := gist(rep)
	result := object{}
	if dir := rep.Workspace; dir != "" && rep.Base.SHA == "" {
		result, err = amdResult(rep)
		result["workspace_dir"], result["report_file"] = dir, filepath.Join(dir, gate.JSONFile)
	}
	drop(own, "verdict", "blocked", "error", "warnings", "workspace")
	var warnings []string
	for _, w := range rep.Warnings {
		warnings = append(warnings, withoutConfig(w))
	}
	if delete(result, "warnings"); len(warnings) > 0 {
		result["warnings"] = warnings
	}
	result["verdict"], result["blocked"], result["headline"], result["report"] = rep.Verdict, rep.Blocked, rep.Headline(), own
	if rep.Verdict == report.Error || rep.Verdict == report.Failed {
		why := rep.Headline()
		if i := slices.IndexFunc(rep.Cases, func(c report.Case) bool { return c.Verdict == report.Failed }); i >= 0 {
			why += "\n" + rep.Cases[i].ID() + ": " + rep.Cases[i].Reason
		}
		return result, errors.New(cmp.Or(rep.Error, why))
	}
	return result, err
}

// gist returns the report without its bulk, and with the cases that matter most
// first, since a long list is cut.
func gist(rep *report.Report) (object, error) {
	order := []report.Verdict{report.Failed, report.Regression, report.Removed, report.Inconclusive, report.Unmeasured, report.Improvement, report.Added, report.OK}
	size := func(c report.Case) float64 { return math.Abs(*cmp.Or(c.Change, new(0.0))) }
	sorted := *rep
	sorted.Cases = slices.Clone(rep.Cases)
	slices.SortStableFunc(sorted.Cases, func(a, b report.Case) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict)), cmp.Compare(size(b), size(a)))
	})
	var text bytes.Buffer
	own := object{}
	if err := errors.Join(sorted.WriteJSON(&text), json.Unmarshal(text.Bytes(), &own)); err != nil {
		return own, err
	}
	// AMD's keys say what analyses and loads do. The command names a file that is gone.
	drop(own, "schema_version", "command", "analyses", "started")
	if rep.Base.SHA == "" && rep.Workspace != "" { // no revisions were compared
		if drop(own, "base", "head"); rep.Ranking == nil {
			drop(own, "cases", "policy", "seed")
		}
	}
	for _, c := range objects(own["cases"]) {
		drop(c, "samples")
	}
	for _, k := range objects(own["kernels"]) {
		drop(k, "base_log", "head_log")
		drop(k["serving"], "loads", "gap_analysis", "gpu_monitor")
	}
	return own, nil
}

// amdResult reads the report that a run left in its workspace.
func amdResult(rep *report.Report) (object, error) {
	name := map[string]string{"analyze": "analyze_report.json", "rank": "compare_report.json"}[rep.Mode]
	file, result := object{}, object{}
	data, err := os.ReadFile(filepath.Join(rep.Workspace, cmp.Or(name, amd.BenchmarkFile)))
	if err = cmp.Or(err, json.Unmarshal(data, &file)); err != nil {
		return result, fmt.Errorf("reading the run's workspace: %w", err)
	}
	switch rep.Mode {
	case "analyze":
		if states := objects(file["results"]); len(states) == 1 {
			result = states[0]
			extra, _ := result["extra"].(object)
			maps.Copy(result, extra)
			drop(result, "extra")
		} else {
			result["results"] = states
		}
	case "rank":
		results, _ := file["results"].(object)
		maps.Copy(result, results)
	default:
		result = file
		drop(result, "raw_result", "schema_version", "nodes")
		drop(result["gap_analysis"], "all_kernels", "ranks")
		loads := objects(result["loads"])
		for _, load := range loads {
			drop(load, "raw_result")
		}
		if len(loads) < 2 {
			drop(result, "loads")
		}
		var summary strings.Builder
		unrepeatable := *rep
		unrepeatable.Command = ""
		err = unrepeatable.WriteText(&summary, report.TextOptions{Width: 120})
		result["summary_text"] = summary.String()
	}
	return result, err
}

// drop removes keys from v, if it is an object.
func drop(v any, keys ...string) {
	o, _ := v.(object)
	for _, key := range keys {
		delete(o, key)
	}
}

// objects returns the objects in v, if it is a list.
func objects(v any) (found []object) {
	list, _ := v.([]any)
	for _, item := range list {
		if o, ok := item.(object); ok {
			found = append(found, o)
		}
	}
	return found
}
