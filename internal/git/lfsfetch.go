package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/org/magpie-action/internal/usage"
)

// downloadLFS has git-lfs fetch the pointers' content, and returns the store
// that holds as much as it got. It works in a temporary repository, where
// head's .lfsconfig cannot choose the server.
func (r *Repo) downloadLFS(ctx context.Context, m *module, pointers map[string]pointer) (string, error) {
	if _, err := r.git.run(ctx, "lfs", "version"); err != nil {
		return "", usage.Errorf("git-lfs is not installed")
	}
	settings, err := r.lfsServer(ctx, m)
	if err != nil {
		return "", err
	}
	git, err := r.scratch(ctx, "")
	if err != nil {
		return "", err
	}
	// The file keeps a credential within a URL off the command line.
	if err := writeConfig(git.dir, settings); err != nil {
		return "", err
	}
	// git-lfs fetches by commit, so one is made of just these pointers.
	var stream strings.Builder
	stream.WriteString("commit refs/heads/wanted\ncommitter " + nobody + "\ndata 0\n")
	for _, p := range pointers {
		text := fmt.Sprintf("%soid sha256:%s\nsize %d\n", pointerVersion, p.oid, p.size)
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", p.oid, len(text), text)
	}
	if _, err := git.feed(ctx, stream.String(), "fast-import", "--quiet"); err != nil {
		return "", err
	}
	store := filepath.Join(git.dir, "lfs")
	git = git.set("lfs.storage="+store, "lfs.fetchinclude=", "lfs.fetchexclude=", "lfs.fetchrecentalways=false")
	_, err = git.run(ctx, "lfs", "fetch", "origin", "wanted")
	return store, err
}

// lfsServer returns the settings that lead git-lfs to the server of m.
func (r *Repo) lfsServer(ctx context.Context, m *module) (map[string]string, error) {
	remote, err := r.trustedURL(ctx, m.path)
	if err != nil {
		return nil, err
	}
	server := ""
	if m.path == "" {
		server, _ = r.git.line(ctx, "config", "lfs.url") // seldom set
	}
	if _, trusted := r.settings(); server == "" && len(trusted) > 0 {
		config, err := r.readConfig(ctx, trusted[0], join(m.path, ".lfsconfig"))
		if err != nil {
			return nil, err
		}
		server = config["lfs.url"]
	}
	settings := map[string]string{}
	for section, url := range map[string]string{`remote "origin"`: remote, "lfs": server} {
		if url == "" {
			continue
		}
		if isLocal(url) && !isLocal(r.remoteURL(ctx)) {
			return nil, usage.Errorf("its server is a folder of this machine, which a repository from elsewhere may not name")
		}
		if filepath.IsAbs(url) {
			url = "file://" + url
		}
		settings[section] = url
	}
	if len(settings) == 0 {
		return nil, usage.Errorf("there is no remote to fetch it from")
	}
	return settings, nil
}

// writeConfig gives each section of a repository's settings its url.
func writeConfig(gitDir string, urls map[string]string) error {
	f, err := os.OpenFile(filepath.Join(gitDir, "config"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for section, url := range urls {
		if _, err := fmt.Fprintf(f, "[%s]\n\turl = %s\n", section, quote(url)); err != nil {
			return errors.Join(err, f.Close())
		}
	}
	return f.Close()
}
