package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// maxObject bounds a commit, a folder's listing or a file of git's settings. It
// has room for a folder of a million files.
const maxObject = 64 << 20

var (
	errMissing   = errors.New("not in the repository")
	errAmbiguous = errors.New("ambiguous")
	errTooLarge  = errors.New("too large")
)

// An object is git's record of a commit, tag, tree or blob.
type object struct {
	id, kind string
	size     int64
	data     []byte
}

// objects reads objects by name, from the repository and from any others that
// were added. Since ids name contents, the stores of submodules and temporary
// ones can all be searched as one.
type objects struct {
	mu     sync.Mutex
	git    runner
	stores []string // folders that hold a folder named objects
	batch  *batch   // nil until it is needed again
	closed bool
}

// warm starts the helper ahead of its first use, which reports any failure.
func (o *objects) warm() {
	o.batch, _ = startBatch(context.Background(), o.git)
}

// add makes the objects in the git folders readable.
func (o *objects) add(dirs ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, dir := range dirs {
		if !slices.Contains(o.stores, dir) {
			o.stores = append(o.stores, dir)
			o.stop()
		}
	}
}

func (o *objects) added() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.stores)
}

// alternates returns the variable that lets git read the objects in dirs.
func alternates(dirs ...string) string {
	quoted := make([]string, len(dirs))
	for i, dir := range dirs {
		quoted[i] = quote(filepath.Join(dir, "objects"))
	}
	return "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(quoted, ":")
}

// quote writes s as git reads a string, in a list of paths or in its settings.
func quote(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s) + `"`
}

// everywhere returns a runner that sees all the objects that r does.
func (r *Repo) everywhere() runner {
	return r.git.with(alternates(r.objects.added()...))
}

// writer returns a runner that sees all the objects that r does, and writes new ones
// to a temporary store, where r finds them.
func (r *Repo) writer() (runner, error) {
	dir, err := r.tempDir()
	if err != nil {
		return runner{}, err
	}
	store := filepath.Join(dir, "objects")
	if err := os.Mkdir(store, 0o700); err != nil {
		return runner{}, err
	}
	git := r.git.with("GIT_OBJECT_DIRECTORY="+store, alternates(append(r.objects.added(), r.dirs.common)...))
	r.objects.add(dir)
	return git, nil
}

// refresh drops what the helper remembers of the repository.
func (o *objects) refresh() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stop()
}

func (o *objects) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.stop()
}

func (o *objects) stop() {
	if o.batch != nil {
		o.batch.stop()
		o.batch = nil
	}
}

// get reads the object that name, a revision on one line, stands for.
func (o *objects) get(ctx context.Context, name string, limit int64) (object, error) {
	if name == "" || strings.ContainsAny(name, "\r\n\x00") {
		return object{}, errMissing
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	err := ctx.Err()
	if o.closed {
		err = errClosed
	}
	if err == nil && o.batch == nil {
		o.batch, err = startBatch(context.Background(), o.git.with(alternates(o.stores...)))
	}
	if err != nil {
		return object{}, err
	}
	b := o.batch
	watching := context.AfterFunc(ctx, b.cancel)
	obj, err := b.get(name, limit)
	if !watching() || err != nil && !errors.Is(err, errMissing) && !errors.Is(err, errAmbiguous) {
		o.stop()
		if err != nil && !errors.Is(err, errTooLarge) {
			err = o.git.failure(ctx, "cat-file", b.stderr.String(), err)
		}
	}
	return obj, err
}

// A batch is a running git cat-file.
type batch struct {
	cmd    *exec.Cmd
	cancel context.CancelFunc
	in     io.WriteCloser
	out    *bufio.Reader
	stderr bytes.Buffer // to be read after stop
}

func startBatch(ctx context.Context, git runner, options ...string) (*batch, error) {
	ctx, cancel := context.WithCancel(ctx)
	b := &batch{cmd: git.command(ctx, append([]string{"cat-file", "--batch"}, options...)...), cancel: cancel}
	b.cmd.Stderr = &b.stderr
	in, inErr := b.cmd.StdinPipe()
	out, outErr := b.cmd.StdoutPipe()
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = b.cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, fmt.Errorf("starting git: %w", err)
	}
	b.in, b.out = in, bufio.NewReaderSize(out, 64<<10)
	return b, nil
}

func (b *batch) stop() {
	b.cancel()
	_ = b.in.Close()
	_ = b.cmd.Wait() // it was told to end, so its status says nothing
}

func (b *batch) get(name string, limit int64) (object, error) {
	if _, err := io.WriteString(b.in, name+"\n"); err != nil {
		return object{}, err
	}
	obj, err := b.header()
	if err != nil {
		return obj, err
	}
	if obj.size > limit {
		return obj, errTooLarge
	}
	data := make([]byte, obj.size+1) // and a newline
	_, err = io.ReadFull(b.out, data)
	obj.data = data[:obj.size]
	return obj, err
}

func (b *batch) header() (object, error) {
	line, err := b.out.ReadString('\n')
	if err != nil {
		return object{}, err
	}
	return parseHeader(strings.TrimSuffix(line, "\n"))
}

func parseHeader(line string) (object, error) {
	fields := strings.Split(line, " ")
	last := fields[len(fields)-1]
	switch last {
	case "missing":
		return object{}, errMissing
	case "ambiguous":
		return object{}, errAmbiguous
	}
	size, err := strconv.ParseInt(last, 10, 64)
	if err != nil || size < 0 || len(fields) != 3 || !isID(fields[0]) {
		return object{}, fmt.Errorf("unexpected reply %q", line)
	}
	return object{id: fields[0], kind: fields[1], size: size}, nil
}
