package ray

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// A Node is a live machine of the cluster.
type Node struct {
	ID    string `json:"node_id"`
	IP    string `json:"node_ip"`
	Head  bool   `json:"is_head_node"`
	State string `json:"state"`
	// Resources holds its totals, in use or not. Those that are zero are absent.
	Resources map[string]float64 `json:"resources_total"`
	Labels    map[string]string  `json:"labels"`
}

// ErrNodesHidden means that the cluster can be used but not inspected.
var ErrNodesHidden = errors.New("the cluster's node list is out of reach: let its proxy forward /api/v0/nodes")

// Nodes lists the nodes that are alive.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	var reply struct {
		Data struct{ Result struct{ Result []Node } }
	}
	const path = "/api/v0/nodes?detail=1&limit=10000&filter_keys=state&filter_predicates=%3D&filter_values=ALIVE"
	err := c.do(ctx, request{method: http.MethodGet, path: path, patience: c.opts.Patience, read: decodeInto(&reply)})
	if err != nil && !transient(err) && !errors.Is(err, ErrLost) {
		return nil, ErrNodesHidden
	}
	return reply.Data.Result.Result, c.wrap("listing the nodes of", err)
}

// Resources is what a job holds while it runs, and so where it can run.
type Resources struct {
	CPUs     float64            `json:"entrypoint_num_cpus,omitempty"`
	GPUs     float64            `json:"entrypoint_num_gpus,omitempty"`
	Custom   map[string]float64 `json:"entrypoint_resources,omitempty"`
	Selector map[string]string  `json:"entrypoint_label_selector,omitempty"`
}

// Fits reports whether the node could run the job if it were idle.
func (r Resources) Fits(n Node) bool {
	for name, amount := range r.Custom {
		if n.Resources[name] < amount {
			return false
		}
	}
	for key, rule := range r.Selector {
		if !labelMatches(n.Labels, key, rule) {
			return false
		}
	}
	return n.Resources["CPU"] >= r.CPUs && n.Resources["GPU"] >= r.GPUs
}

// labelMatches applies one of Ray's rules: V, !V, in(V,...) or !in(V,...).
func labelMatches(labels map[string]string, key, rule string) bool {
	rule, negated := strings.CutPrefix(rule, "!")
	allowed := []string{rule}
	if list, ok := strings.CutPrefix(rule, "in("); ok {
		allowed = strings.Split(strings.ReplaceAll(strings.TrimSuffix(list, ")"), " ", ""), ",")
	}
	value, ok := labels[key]
	return (ok && slices.Contains(allowed, value)) != negated
}

// String lists the resources for a person.
func (r Resources) String() string {
	parts := []string{fmt.Sprintf("%g CPU", r.CPUs)}
	if r.GPUs > 0 {
		parts = append(parts, fmt.Sprintf("%g GPU", r.GPUs))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Custom)) {
		if r.Custom[name] > Trace {
			name = fmt.Sprintf("%g %s", r.Custom[name], name)
		}
		parts = append(parts, name)
	}
	for _, key := range slices.Sorted(maps.Keys(r.Selector)) {
		if key != nodeIDLabel {
			parts = append(parts, "label "+key+"="+r.Selector[key])
		}
	}
	return strings.Join(parts, ", ")
}

// hasSelectors reports whether a release of Ray takes a job's label selector.
func hasSelectors(version string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	return major > 2 || minor >= 54
}
