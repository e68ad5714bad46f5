package gpu

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A family holds the ids of this process's children.
type family []string

// unknownChild stands for the children where the system does not list them, so
// that no process is called foreign there.
const unknownChild = "?"

// children reads the kernel's lists of this process's children. procfs could find
// them only by reading every process of the machine, at each sample of a run.
func children() family {
	files, _ := filepath.Glob("/proc/self/task/*/children")
	if len(files) == 0 {
		return family{unknownChild}
	}
	var ids family
	for _, file := range files {
		list, _ := os.ReadFile(file)
		ids = append(ids, strings.Fields(string(list))...)
	}
	return ids
}

func (f family) union(other family) family { return slices.Concat(f, other) }

// A visitor is a process that has been seen on a device.
//
// Its id says nothing of whose it is: the driver may give the host's ids to a
// container, and a command may do its work through Docker or Ray. But whatever
// a command starts ends with that command. So a process is foreign once it has
// outlived every child that could have started it, and is then seen again,
// which one of ours that the driver is slow to forget is not.
type visitor struct {
	Process
	parents family // the children that were alive whenever it was seen
	foreign bool
	// grew means that its memory changed, and rested that it was there at the
	// end while the device did nothing.
	grew, rested bool
}

// visitors holds those on a device now, and all that were foreign, by id.
type visitors map[int]*visitor

// see takes a sample, and reports whether a process of the caller's has left since the last.
func (vs visitors) see(processes []Process, ours family) (oursLeft bool) {
	for pid, v := range vs {
		if !v.foreign && !slices.ContainsFunc(processes, func(p Process) bool { return p.PID == pid }) {
			oursLeft = oursLeft || len(v.parents) > 0
			delete(vs, pid)
		}
	}
	for _, p := range processes {
		v := vs[p.PID]
		if v == nil {
			vs[p.PID] = &visitor{Process: p, parents: slices.Clone(ours)}
			continue
		}
		v.foreign = len(v.parents) == 0
		v.grew = v.grew || v.Memory != p.Memory
		v.parents = slices.DeleteFunc(v.parents, func(id string) bool { return !slices.Contains(ours, id) })
	}
	return oursLeft
}

// foreign returns those that are not the caller's, by id.
func (vs visitors) foreign() []*visitor {
	var list []*visitor
	for _, pid := range slices.Sorted(maps.Keys(vs)) {
		if vs[pid].foreign {
			list = append(list, vs[pid])
		}
	}
	return list
}
