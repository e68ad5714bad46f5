// Package workspace keeps the folders in which a worker builds and runs each
// side, and decides what may be reused from earlier runs.
//
// A caller opens the [Store], leases a [Dir] for each side, prepares it, builds
// in it under a [Watch], and seals it. A sealed folder is reused only if what its
// builds made is unaltered, and what they read or name is unchanged. Timings are
// never kept.
package workspace

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/usage"
)

// The worker's environment variables.
const (
	CacheDirVar  = "MAGPIE_CACHE_DIR"
	CacheSizeVar = "MAGPIE_CACHE_GB"
	LockDirVar   = "MAGPIE_LOCK_DIR"
	// HostGPUsVar gives a worker in a container the host's names for its GPUs, by
	// which it takes its turn on them.
	HostGPUsVar = "MAGPIE_HOST_GPUS"
)

const (
	defaultCacheGB = 20
	// layout names the folder for this version of the on-disk format. Another
	// version starts empty beside it, and nothing but build time is lost.
	layout = "v1"
)

// A Store is one user's cache on one machine. Processes may share it.
type Store struct {
	dir, lockDir string
	limit        int64
}

// Folders returns those of the cache and of the locks, by the variables that getenv gives.
func Folders(getenv func(string) string) (cache, locks string, err error) {
	if cache = getenv(CacheDirVar); cache == "" {
		if cache, err = os.UserCacheDir(); err != nil {
			return "", "", fmt.Errorf("finding a folder for builds: %w; set %s", err, CacheDirVar)
		}
		cache = filepath.Join(cache, "magpie")
	}
	return cache, cmp.Or(getenv(LockDirVar), filepath.Join(cache, "locks")), nil
}

// Open returns the store that the environment names.
func Open() (*Store, error) {
	top, locks, err := Folders(os.Getenv)
	if err != nil {
		return nil, err
	}
	gb, err := strconv.ParseFloat(cmp.Or(os.Getenv(CacheSizeVar), strconv.Itoa(defaultCacheGB)), 64)
	if err != nil || !(gb >= 0 && gb < 1e9) {
		return nil, usage.Errorf("%s is %q: give a number of gigabytes, such as 50", CacheSizeVar, os.Getenv(CacheSizeVar))
	}
	s := &Store{limit: int64(gb * 1e9)}
	if s.dir, err = realFolder(filepath.Join(top, layout)); err != nil {
		return nil, fmt.Errorf("making the folder for builds: %w; set %s to one that can be written", err, CacheDirVar)
	}
	if s.lockDir, err = realFolder(locks); err != nil {
		return nil, fmt.Errorf("making the folder for locks: %w; set %s to one that can be written", err, LockDirVar)
	}
	return s, nil
}

// realFolder makes a folder and returns its path as getcwd would give it.
func realFolder(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// A Claim says what a folder is wanted for.
type Claim struct {
	Project, Change string
	// Role is "base", "head", or "solo" for a task with one revision. The names are of one length, so the paths are too.
	Role string
	// Shared lets other changes reuse the build. It is for a base that runs
	// none of head's commands. Shared and unshared folders never mix.
	Shared bool
	Files  []tree.File
	// Env is the side's environment, and Given lists the variables in it that the user set.
	Env   environ.Env
	Given []string
}

// Lease returns a folder that no other run is using: one that already holds
// this build if there is one, and otherwise the one that this change had last.
func (s *Store) Lease(c Claim) (*Dir, error) {
	want := record{Project: c.Project, Shared: c.Shared, Tree: Digest(c.Files), Toolchain: toolchain(c.Env, c.Given)}
	if c.Shared {
		for _, name := range s.names() {
			if !strings.HasPrefix(name, c.Role) || !readRecord(filepath.Join(s.dir, name)).sameBuild(want) {
				continue
			}
			if d, err := s.tryLease(name, c, want); d != nil || err != nil {
				return d, err
			}
		}
	}
	for n := 0; ; n++ {
		name := c.Role + "-" + Digest(c.Project, c.Change, c.Shared, n)[:16]
		if d, err := s.tryLease(name, c, want); d != nil || err != nil {
			return d, err
		}
	}
}

// tryLease returns nil if another run has the folder.
func (s *Store) tryLease(name string, c Claim, want record) (*Dir, error) {
	// Eviction removes lock files, so it must not fall between opening one and
	// locking it.
	guard := flock.New(filepath.Join(s.dir, guardFile))
	if err := guard.RLock(); err != nil {
		return nil, fmt.Errorf("locking the cache: %w", err)
	}
	defer guard.Close()

	path := filepath.Join(s.dir, name)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(path, lockFile))
	if ok, err := lock.TryLock(); !ok {
		return nil, err
	}
	return &Dir{Path: path, lock: lock, sources: c.Files, env: c.Env, given: c.Given, want: want}, nil
}

// Digest returns a hex hash of values, which must be fit for JSON.
func Digest(values ...any) string {
	h := sha256.New()
	if err := json.NewEncoder(h).Encode(values); err != nil {
		panic(err)
	}
	return hex.EncodeToString(h.Sum(nil))
}
