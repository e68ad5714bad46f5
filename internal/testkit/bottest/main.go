package bottest

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
)

// Do lets a program that is no test use a [Rig]. It runs f as if it were one,
// with failures going to stderr, and reports whether there were none.
func Do(f func(testing.TB)) bool {
	t, done := &standalone{}, make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			for _, cleanup := range slices.Backward(t.cleanups) {
				cleanup()
			}
		}()
		f(t)
	}()
	<-done
	return !t.Failed()
}

// standalone has the methods that the rig and the stand-in call.
type standalone struct {
	testing.TB
	failed   atomic.Bool
	cleanups []func()
}

func (*standalone) Helper()            {}
func (t *standalone) Failed() bool     { return t.failed.Load() }
func (t *standalone) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

func (*standalone) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (t *standalone) Errorf(format string, args ...any) {
	t.failed.Store(true)
	t.Logf(format, args...)
}

func (t *standalone) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

func (t *standalone) Fatal(args ...any) { t.Fatalf("%s", fmt.Sprint(args...)) }

func (t *standalone) TempDir() string {
	dir, err := os.MkdirTemp("", "magpie-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
