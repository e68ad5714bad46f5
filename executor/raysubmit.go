package executor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/org/magpie-action/internal/ray"
	"github.com/org/magpie-action/internal/ray/pack"
	"github.com/org/magpie-action/internal/worker"
)

// The keys of a job's metadata that mark it as Magpie's.
const (
	metaTask    = "magpie.task"
	metaProject = "magpie.project"
	metaChange  = "magpie.change"
)

// uploading lets one task of this process upload at a time. That bounds its
// memory, and the next task finds what they share already there.
var uploading = make(chan struct{}, 1)

func (t *rayTask) nextJobID() string {
	t.jobs++
	return t.id + "-" + strconv.Itoa(t.jobs)
}

// stage waits for the nodes that placement depends on, uploads what the
// cluster lacks, and returns a job that is ready to submit.
func (t *rayTask) stage(ctx context.Context, client *ray.Client) (*ray.Submission, error) {
	resources, err := t.place(ctx, client)
	if err != nil {
		return nil, err
	}
	s := &ray.Submission{ID: t.nextJobID(), Resources: resources, Metadata: map[string]string{}}
	maps.Copy(s.Metadata, t.cfg.Metadata)
	maps.Copy(s.Metadata, map[string]string{metaTask: t.id, metaProject: t.task.Project, metaChange: t.task.Change})
	s.Env.Pip = t.cfg.PipPackages

	spec := &raySpec{
		Format: raySpecFormat, TaskID: t.id, Task: *t.task,
		SharedStorage: t.cfg.SharedStoragePath, ShowGPUs: t.demand.PreferGPUNode && resources.GPUs == 0,
	}
	s.Env.Vars, spec.Env = t.variables(spec.ShowGPUs)
	spec.Task.Ray, spec.Task.Results = &worker.RayNode{GPUs: t.nodeGPUs}, ""
	// The policy set these by name, so they are meant for the commands.
	spec.Task.PassEnv = slices.Concat(t.task.PassEnv, slices.Sorted(maps.Keys(spec.Env)))

	began := time.Now()
	defer func() { t.startBy = t.startBy.Add(time.Since(began)) }() // uploading is not waiting
	select {
	case uploading <- struct{}{}:
		defer func() { <-uploading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return s, t.upload(ctx, &meteredStore{Client: client, progress: t.progress}, s, spec)
}

// upload sends the trees, the worker and the spec, and names them in s.
func (t *rayTask) upload(ctx context.Context, store pack.Store, s *ray.Submission, spec *raySpec) error {
	shipment, err := pack.Upload(ctx, store, t.trees, treeIDs(t.task), t.salt)
	if err != nil {
		return err
	}
	for name, note := range shipment.Notes {
		s.Metadata[ray.NotePrefix+name] = note
	}
	spec.Trees = shipment.Manifest
	packages := append(slices.Clone(spec.Trees.Packs), s.ID)

	s.Entrypoint = installedEntrypoint(t.cfg.MagpieInstallPath, s.ID)
	if t.binary != nil {
		name := t.binary.packageName(t.salt)
		if err := ensurePackage(ctx, store, name, binaryFile, t.binary.open); err != nil {
			return err
		}
		packages = append(packages, name)
		s.Entrypoint = t.binary.entrypoint(name, s.ID)
	}
	for _, name := range packages {
		s.Env.Packages = append(s.Env.Packages, ray.PackageURI(name))
	}
	return ensurePackage(ctx, store, s.ID, specFile, func() (io.ReadCloser, error) {
		data, err := json.Marshal(spec)
		return io.NopCloser(bytes.NewReader(data)), err
	})
}

// treeIDs lists a task's trees, base first.
func treeIDs(task *worker.Task) []string {
	return slices.DeleteFunc(slices.Compact([]string{task.Base.Tree, task.Head.Tree}), func(id string) bool { return id == "" })
}

// ensurePackage uploads a package of one file, unless the store has it.
func ensurePackage(ctx context.Context, store pack.Store, name, file string, open func() (io.ReadCloser, error)) error {
	if ok, err := store.HasPackage(ctx, name); ok || err != nil {
		return err
	}
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	zip, err := pack.Zip(file, content)
	if err != nil {
		return err
	}
	return store.PutPackage(ctx, name, zip)
}

// A meteredStore shows the progress of uploads.
type meteredStore struct {
	*ray.Client
	progress func(worker.Event)
	sent     int
}

func (m *meteredStore) PutPackage(ctx context.Context, name string, zip []byte) error {
	m.sent += len(zip)
	m.progress(worker.Event{Stage: worker.StageUpload, Text: fmt.Sprintf("%.1f MB", float64(m.sent)/1e6), Transient: true})
	return m.Client.PutPackage(ctx, name, zip)
}

// submit lets a request that is under way finish when ctx ends. Otherwise the
// stop that follows could overtake it.
func submit(ctx context.Context, client *ray.Client, s *ray.Submission) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(submitTime, cancel) })()
	return client.Submit(lingering, s)
}

// deviceVars are the variables by which Ray hands out GPUs.
var deviceVars = []string{"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}

// variables splits env_vars into those that Ray must see, which anybody who
// can list jobs can read, and those that travel in the spec.
func (t *rayTask) variables(showGPUs bool) (forRay, forWorker map[string]string) {
	// After this many seconds of a stop, Ray kills the worker before it has cleaned up.
	forRay, forWorker = map[string]string{"RAY_JOB_STOP_WAIT_TIME_S": "15"}, map[string]string{}
	if showGPUs {
		for _, name := range deviceVars {
			forRay["RAY_EXPERIMENTAL_NOSET_"+name] = "1"
		}
	}
	if t.cfg.MultiNode {
		forWorker["MAGPIE_TOTAL_GPUS"] = strconv.Itoa(t.totalGPUs())
	}
	for name, value := range t.cfg.EnvVars {
		switch {
		case t.overridesReservation(name):
		case strings.HasPrefix(name, "RAY_"), strings.HasPrefix(name, "PIP_") && len(t.cfg.PipPackages) > 0:
			forRay[name] = value
		default:
			forWorker[name] = value
		}
	}
	return forRay, forWorker
}

func (t *rayTask) overridesReservation(name string) bool {
	return t.demand.GPUs > 0 && !t.demand.Exclusive && slices.Contains(deviceVars, name)
}

func (t *rayTask) totalGPUs() int {
	const upstreamDefault = 8
	return cmp.Or(t.cfg.TotalNumGPUs, max(t.cfg.NumNodes, 1)*cmp.Or(t.cfg.GPUsPerNode, upstreamDefault))
}

// checkConfig warns of the keys that cannot have the effect they seem to.
func (t *rayTask) checkConfig() {
	if serverGPUs(t.task) == 0 && (t.cfg.MultiNode || t.cfg.NumNodes > 1 || t.cfg.TotalNumGPUs > 0 || t.cfg.GPUsPerNode > 0) {
		t.warnf("ray_config's multi_node, num_nodes, total_num_gpus and gpus_per_node reserve nothing, because both sides of a pair must run on one node: use entrypoint_num_gpus")
	}
	if len(t.cfg.Metadata) > 0 && !t.endpoint.HTTP() {
		t.warnf("ray_config's metadata has no effect, because only a job sent to an http address has a record")
	}
	for _, name := range deviceVars {
		if _, set := t.cfg.EnvVars[name]; set && t.overridesReservation(name) {
			t.warnf("%s in ray_config's env_vars is ignored, because Ray sets it to the GPU that is reserved", name)
		}
	}
	if d := t.demand; !d.Exclusive && (d.NeedGPUNode || d.GPUs > 0 && d.GPUs < 1) {
		t.warnf("entrypoint_num_gpus is %g, so other jobs may use the GPU during the measurement: leave it out to reserve one", d.GPUs)
	}
}
