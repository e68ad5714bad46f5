package executor

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/org/magpie-action/internal/ray"
)

// endpointVar hands the guard its credentials, which a command line would show.
const endpointVar = "MAGPIE_RAY_ENDPOINT"

// guard arranges for a job to be stopped if this process is killed before it
// calls release. Ray would run the job to its end, on a GPU that others wait
// for. The guard is a shell that waits on a pipe, so it costs next to nothing;
// should it fail too, the worker still has its deadline.
func guard(endpoint ray.Endpoint, job string) (release func()) {
	self, err := os.Executable()
	if err != nil || !endpoint.HTTP() { // the shim's jobs end with the shim
		return func() {}
	}
	settings, _ := json.Marshal(endpoint)
	cmd := exec.Command("/bin/sh", "-c", `read -r released || exec "$0" worker ray stop "$1"`, self, job)
	cmd.Env = append(os.Environ(), endpointVar+"="+string(settings))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return func() {}
	}
	return func() {
		_, _ = io.WriteString(pipe, "\n")
		_ = cmd.Wait()
	}
}

// stopOrphan is what a guard runs once its driver has died.
func stopOrphan(ctx context.Context, job string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	var endpoint ray.Endpoint
	if err := json.Unmarshal([]byte(os.Getenv(endpointVar)), &endpoint); err != nil {
		return err
	}
	client, err := ray.Dial(ctx, endpoint, ray.Options{Patience: 30 * time.Second})
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Stop(ctx, job)
}
