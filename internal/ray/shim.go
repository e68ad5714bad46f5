package ray

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

//go:embed shim.py
var shimSource string

// LifelineVar is set for a job that the shim runs. Such a job must end when
// its stdin does, which is the only sign that its actor has died.
const LifelineVar = "MAGPIE_RAY_LIFELINE"

// connectTimeout bounds ray.init, which retries some failures for minutes.
const connectTimeout = 60 * time.Second

// A shim is the Python process that stands in for a missing dashboard.
type shim struct {
	endpoint Endpoint // where it listens
	cmd      *exec.Cmd
	stdin    io.Closer // the shim ends when this is closed
	output   lastBytes
	exited   chan struct{}
}

// A startup is the shim's one message outside HTTP: the port on which it listens,
// or why it could not start.
type startup struct {
	Port int
	// Problem is "import", "version", "token", "node", "server" or "connect".
	Problem, Detail string
}

func startShim(ctx context.Context, e Endpoint, opts Options) (*shim, error) {
	deadline := time.Now().Add(opts.Wait)
	for try := 1; ; try++ {
		s := &shim{exited: make(chan struct{})}
		started, err := s.start(ctx, e)
		if err == nil && started.Problem == "" {
			return s, nil
		}
		s.stop()
		if err != nil {
			return nil, err
		}
		err = fmt.Errorf("cannot use the Ray cluster at %s: %s", e, started.explain(e))
		// Now and then the head fails to fork a server for a ray:// client.
		again := started.Problem == "server" && try < 3 || started.Problem == "connect" && time.Now().Before(deadline)
		if !again {
			return nil, err
		}
		if opts.Retrying != nil {
			opts.Retrying(err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(3 * time.Second):
		}
	}
}

func python() string { return cmp.Or(os.Getenv("MAGPIE_PYTHON"), "python3") }

func (s startup) explain(e Endpoint) string {
	detail := strings.Join(strings.Fields(s.Detail), " ")
	switch {
	case s.Problem == "import":
		return fmt.Sprintf("this kind of address needs Python with Ray here, and %s gives: %s; install the cluster's release by pip install 'ray[client]==VERSION', "+
			"name another Python in MAGPIE_PYTHON, or use the dashboard's address, http://HEAD:8265, which needs neither", python(), detail)
	case s.Problem == "version":
		return detail + "; install the cluster's releases of Ray and Python here, or use the dashboard's address, http://HEAD:8265"
	case s.Problem == "token" && e.Withheld:
		return detail + "; " + remedyWithheld
	case s.Problem == "token":
		return detail + "; set RAY_AUTH_TOKEN to the cluster's token, or RAY_AUTH_MODE=disabled if it has none"
	case s.Problem == "server":
		return "the head could not start a server for this client; see ray_client_server.err in its logs, or use the dashboard's address, http://HEAD:8265"
	case s.Problem == "node":
		return "this kind of address works only on one of the cluster's own nodes; from elsewhere use http://HEAD:8265 or ray://HEAD:10001"
	}
	return detail + "; check that the cluster is up, give its address with --ray-address, or run without Ray by -e local"
}

func (s *shim) start(ctx context.Context, e Endpoint) (startup, error) {
	replies, replyEnd, err := os.Pipe()
	if err != nil {
		return startup{}, err
	}
	defer replies.Close()
	defer replyEnd.Close()

	cmd := exec.Command(python(), "-c", shimSource)
	cmd.Dir = "/" // python -c imports from its folder, which must not be the repository
	cmd.Env = shimEnv(e)
	cmd.Stdout, cmd.Stderr = &s.output, &s.output
	cmd.ExtraFiles = []*os.File{replyEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // it must outlive Ctrl-C, to stop the job
	cmd.WaitDelay = time.Second
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return startup{}, err
	}
	if err := cmd.Start(); err != nil {
		return startup{Problem: "import", Detail: err.Error()}, nil
	}
	replyEnd.Close()
	s.cmd = cmd
	s.stdin = stdin
	go func() {
		_ = cmd.Wait()
		close(s.exited)
	}()

	s.endpoint.Token = rand.Text()
	_ = json.NewEncoder(stdin).Encode(map[string]string{ // if it has died, its output says why
		"address": e.Address, "redis_password": e.RedisPassword, "key": s.endpoint.Token,
		"lifeline": LifelineVar, "note_prefix": NotePrefix,
	})
	_ = replies.SetReadDeadline(time.Now().Add(connectTimeout))
	defer context.AfterFunc(ctx, func() { replies.Close() })()
	var started startup
	switch err := json.NewDecoder(replies).Decode(&started); {
	case ctx.Err() != nil:
		return started, ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		started = startup{Problem: "connect", Detail: fmt.Sprintf("no answer in %v: %s", connectTimeout, s.output.reason())}
	case err != nil:
		s.stop()
		started = startup{Problem: "connect", Detail: fmt.Sprintf("%s ended with %v: %s", python(), cmd.ProcessState, s.output.reason())}
	}
	s.endpoint.Address = fmt.Sprintf("http://127.0.0.1:%d", started.Port)
	return started, nil
}

// shimEnv leaves Ray no credential to find but the endpoint's.
func shimEnv(e Endpoint) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "RAY_AUTH_") || name == "RAY_ADDRESS" || name == "RAY_REDIS_PASSWORD"
	})
	if e.Token == "" {
		return append(env, "RAY_AUTH_MODE=disabled")
	}
	return append(env, "RAY_AUTH_MODE=token", "RAY_AUTH_TOKEN="+e.Token)
}

// stop ends the shim, which first releases its actors.
func (s *shim) stop() {
	if s.cmd == nil {
		return
	}
	s.stdin.Close()
	select {
	case <-s.exited:
	case <-time.After(10 * time.Second):
		_ = s.cmd.Process.Kill()
		<-s.exited
	}
}

// lost explains a request that the shim did not answer. Ray ends a Python
// driver whose head has gone, and the driver's actors end with it.
func (s *shim) lost() error {
	s.stop()
	return fmt.Errorf("%w with the connection to Ray: %s", ErrLost, cmp.Or(s.output.reason(), s.cmd.ProcessState.String()))
}

// lastBytes keeps the end of what is written to it.
type lastBytes struct {
	mu  sync.Mutex
	buf []byte
}

func (l *lastBytes) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.buf = append(l.buf, p...)
	l.buf = l.buf[max(0, len(l.buf)-4096):]
	return len(p), nil
}

func (l *lastBytes) reason() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Reason(string(l.buf))
}
