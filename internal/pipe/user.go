package pipe

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker/workspace"
)

const (
	// nobody is the user and group id that owns no file.
	nobody = 65534

	// Tenants get their ids from a range that systemd's "Users, Groups, UIDs and
	// GIDs" leaves unused, above those of accounts and of containers.
	firstTenant = 0x7000_0001
	tenantIDs   = 1 << 27
	// tenantsGroup lets every tenant open the locks by which runs take turns.
	tenantsGroup = firstTenant - 1
)

// HasSpareUsers reports whether this process can give each tenant a user. That
// needs root, and more ids than a rootless container has.
func HasSpareUsers() bool {
	f, err := os.CreateTemp("", "magpie-probe-")
	if err != nil {
		return false
	}
	defer os.Remove(f.Name())
	defer f.Close()
	return f.Chown(firstTenant, firstTenant) == nil
}

// dropRoot sets attr to run as the tenant's user, or with no tenant as nobody.
// It returns env with a home and a cache that only that user can enter.
func dropRoot(tenant string, env environ.Env, attr *syscall.SysProcAttr) (environ.Env, error) {
	if os.Geteuid() != 0 {
		return nil, usage.Errorf("running kernels as an unprivileged user needs root")
	}
	homes, err := makeHomes()
	if err != nil {
		return nil, err
	}
	id := nobody
	name := "nobody"
	groups := []uint32{}
	if tenant != "" {
		if id, err = tenantID(homes, tenant); err != nil {
			return nil, err
		}
		name = fmt.Sprint("magpie-", id)
		groups = []uint32{tenantsGroup}
		locks := filepath.Join(homes, "locks")
		if err := makeFolder(locks, 0, tenantsGroup, fs.ModeSetgid|0o770); err != nil {
			return nil, err
		}
		env = env.With(map[string]string{workspace.LockDirVar: cmp.Or(env[workspace.LockDirVar], locks)})
	}
	home := filepath.Join(homes, name)
	if err := makeFolder(home, id, id, 0o700); err != nil {
		return nil, err
	}
	attr.Credential = &syscall.Credential{Uid: uint32(id), Gid: uint32(id), Groups: groups}
	return env.With(map[string]string{
		"HOME":                home,
		"USER":                name,
		"LOGNAME":             name,
		"XDG_CACHE_HOME":      filepath.Join(home, ".cache"),
		workspace.CacheDirVar: filepath.Join(home, "magpie"),
	}), nil
}

// makeHomes returns the folder of the users' homes. It must be root's, or the
// kernels of one user could lay out the home of the next.
func makeHomes() (string, error) {
	path, err := filepath.Abs(filepath.Join(os.TempDir(), "magpie-users"))
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return "", err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || info.Sys().(*syscall.Stat_t).Uid != 0 || info.Mode()&0o022 != 0 {
		return "", usage.Errorf("%s must be a folder that only root can write: remove it, or set TMPDIR to another place", path)
	}
	return path, os.Chmod(path, 0o755)
}

// tenantID returns the user id of a tenant. A link beside the homes records
// whose each id is, so the record lasts as long as the files that it guards.
func tenantID(homes, tenant string) (int, error) {
	for n := crc32.ChecksumIEEE([]byte(tenant)); ; n++ {
		id := firstTenant + int(n%tenantIDs)
		record := filepath.Join(homes, strconv.Itoa(id))
		if err := os.Symlink(tenant, record); err != nil && !errors.Is(err, fs.ErrExist) {
			return 0, err
		}
		if owner, err := os.Readlink(record); err != nil || owner == tenant {
			return id, err
		}
	}
}

func makeFolder(path string, user, group int, mode fs.FileMode) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	// Root may lack the right to change the mode of a folder once it is another's.
	return errors.Join(os.Chown(path, 0, group), os.Chmod(path, mode), os.Chown(path, user, group))
}
