package machine

import (
	"fmt"

	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// WithRoom calls task with a copy of the machine. If the task meets a full disk,
// all the kept builds are removed, and if earlier runs had left any, the task is
// called once more. It must have released its folders when it returns.
func (m *Machine) WithRoom(task func(*Machine) error) error {
	for again := !m.Store.Empty(); ; again = false {
		err := task(new(*m))
		if !workspace.IsFull(err) {
			return err
		}
		m.Store.Clear()
		if !again {
			return fmt.Errorf("the worker's disk is full, even without its kept builds: make room, or set %s to a larger disk: %w", workspace.CacheDirVar, err)
		}
		m.log.Say(worker.StageClean, "the disk is full: starting again without the kept builds")
	}
}
