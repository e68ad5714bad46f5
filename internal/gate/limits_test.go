package gate

import (
	"testing"
	"time"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/report"
)

func TestLimitsAdmit(t *testing.T) {
	limits := &Limits{MaxGPUs: 2, Pools: []string{"accelerator:H*", "label:team=ci", "resource:bench"}}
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
		err := limits.admit([]Pool{{Options: executor.Options{Ray: &config.Ray{Placement: c.placement}}}}, 0)
		if (err == nil) != c.allowed {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestLimitsLowerThePolicy(t *testing.T) {
	c := &change{Request: &Request{Limits: &Limits{MaxPairs: 500, MaxTime: time.Minute, PassEnv: []string{"HF_*"}}}, rep: &report.Report{}}
	c.choosePolicy(&config.File{
		Gate:    config.Gate{MaxPairs: 200, MaxTime: time.Hour},
		PassEnv: []string{"HF_TOKEN", "*"},
		Ray:     &config.Ray{MagpieInstallPath: "/data/magpie.db"},
	})
	if p := c.rep.Policy; p.MaxPairs != 200 || p.MaxSeconds != 60 || len(c.policy.PassEnv) != 1 || c.policy.Ray.MagpieInstallPath != "" || len(c.rep.Warnings) != 3 {
		t.Errorf("the policy is %+v, with the warnings %q", c.policy, c.rep.Warnings)
	}
}
