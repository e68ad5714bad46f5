package gate

import (
	"testing"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/gate/place"
	"github.com/org/magpie-action/internal/worker"
)

func TestFalseAlarmSharesAddUp(t *testing.T) {
	jobs := make([]place.Job, 2)
	for i, kernels := range []int{1, 3} {
		jobs[i].Task = worker.Task{Kernels: make([]worker.Kernel, kernels), Gate: config.Gate{FalseAlarmRate: 0.5}}
	}
	shareFalseAlarms(jobs)
	if a, b := jobs[0].Task.Gate.FalseAlarmRate, jobs[1].Task.Gate.FalseAlarmRate; a != 0.125 || b != 0.375 {
		t.Errorf("the shares are %g and %g", a, b)
	}
}
