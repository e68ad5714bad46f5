package inferencex

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestFaultOfAnotherClientsResult(t *testing.T) {
	for data, want := range map[string]string{
		`{"num_prompts": 8, "completed": 8, "request_rate": "inf"}`: "<nil>",
		`{"completed": 8}`:                   "<nil>",
		`{"num_prompts": 8, "completed": 6}`: "2 of 8 requests failed: no cause was recorded",
		`{"completed": 6, "failed": 1}`:      "1 of 7 requests failed: no cause was recorded",
		`{}`:                                 "no request completed",
	} {
		var r Result
		if err := json.Unmarshal([]byte(data), &r); err != nil || fmt.Sprint(r.Fault()) != want {
			t.Errorf("the fault of %s is %v, want %s (%v)", data, r.Fault(), want, err)
		}
	}
}
