package place

import (
	"testing"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/config"
)

func TestQuota(t *testing.T) {
	quota := Quota{MaxGPUs: 2, Selectors: []string{"accelerator:H*", "label:team=ci", "resource:bench"}}
	for name, c := range map[string]struct {
		placement config.Placement
		allowed   bool
	}{
		"accelerator":        {config.Placement{AcceleratorType: "H100", GPUs: new(2.0)}, true},
		"label and resource": {config.Placement{LabelSelector: map[string]string{"team": "ci"}, Resources: map[string]float64{"bench": 1}}, true},
		"anywhere":           {config.Placement{}, false},
		"none of a resource": {config.Placement{Resources: map[string]float64{"bench": 0}}, false},
		"other accelerator":  {config.Placement{AcceleratorType: "B200"}, false},
		"one of two":         {config.Placement{AcceleratorType: "H100", LabelSelector: map[string]string{"team": "training"}}, false},
		"too many GPUs":      {config.Placement{AcceleratorType: "H100", GPUs: new(4.0)}, false},
		"a whole node":       {config.Placement{AcceleratorType: "H100", Exclusive: true}, false},
	} {
		err := quota.Admit([]Pool{{Options: executor.Options{Ray: &config.Ray{Placement: c.placement}}}}, 0)
		if (err == nil) != c.allowed {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}
