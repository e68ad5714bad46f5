package modes

import "github.com/org/magpie-action/internal/config"

// The modes that a task can ask for.
const (
	Compare   = "compare"
	Calibrate = "calibrate"
	Analyze   = "analyze"
	Rank      = "rank"      // variants against a baseline
	Benchmark = "benchmark" // one run of a serving benchmark
)

// A Task is one unit of work for a worker. It travels as JSON, and holds no
// credential.
type Task struct {
	Mode string
	// Project names the repository and Change the pull request or branch.
	// They decide which earlier builds a worker may reuse.
	Project, Change string
	// Checkout is the path of the driver's working tree, if it has one.
	Checkout   string
	Base, Head Side
	Kernels    []Kernel
	Gate       config.Gate
	PassEnv    []string
	Seed       int64
	// InPlace runs commands in Checkout itself. The sides then have no trees.
	InPlace bool `json:",omitempty"`
	// Results is a folder of the worker's in which to leave logs, traces and
	// profiles, or is empty.
	Results string `json:",omitempty"`
	// Ray is set by the executor when the worker is on a node of a Ray cluster.
	Ray      *RayNode `json:",omitempty"`
	Analysis Analysis `json:",omitzero"`
}

// A RayNode is what the cluster says of the node that a task is sent to.
type RayNode struct {
	GPUs int // zero if it does not say
}

// A Side is one of the two revisions.
type Side struct {
	Tree   string // its id in the task's source
	Builds map[string]config.Build
	Env    map[string]string // set for this side alone
}

// A Kernel holds each side's entry, with the target branch's policy applied.
type Kernel struct {
	Base config.Kernel
	// Head is nil when the change removes the kernel.
	Head *config.Kernel
	// Borrowed means that base has no entry of its own, and runs by head's.
	Borrowed bool
	// SourcesDiffer means that the change touches the kernel's paths.
	SourcesDiffer bool
}

// An Event tells the driver what a task is doing. Its text may come from the
// change under test.
type Event struct {
	// Stage is one word, such as queue, build, check or measure.
	Stage string
	Text  string
	// Transient marks a status that the next event makes obsolete.
	Transient bool `json:",omitempty"`
}
