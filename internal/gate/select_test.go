package gate

import (
	"testing"
)

func TestUnreadSubmoduleSelectsWhatReachesIntoIt(t *testing.T) {
	for pattern, want := range map[string]bool{
		"vendor/ck/include/**": true, "vendor/**": true, "**/*.hpp": true, "vendor/ck": true, "{vendor,x}/ck/a.h": true,
		"src/**": false, "vendor/cutlass/**": false, "vendor/c": false,
	} {
		if got := matchesChange([]string{pattern}, "vendor/ck/"); got != want {
			t.Errorf("%s: got %v", pattern, got)
		}
	}
}
