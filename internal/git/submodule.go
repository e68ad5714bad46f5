package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/org/magpie-action/internal/usage"
)

const orExclude = "or leave it out with exclude: in magpie.yaml"

// submodule makes a commit of the submodule at path readable, and returns the
// id of its tree.
func (r *Repo) submodule(ctx context.Context, path, sha string) (string, error) {
	r.addLocalModules(ctx, path)
	// A partial clone would ask its own remote for the commit, and die of the refusal.
	if c, _, err := r.commit(ctx, sha); err == nil || ctx.Err() != nil {
		return c.Tree, err
	}
	url, err := r.trustedURL(ctx, path)
	if err != nil {
		return "", err
	}
	if url == "" {
		return "", usage.Errorf("submodule %q is not on this machine, and is fetched only from a URL in the target branch's .gitmodules, which has none for it: merge the submodule first, run git submodule update --init, %s", path, orExclude)
	}
	if err := r.fetchModule(ctx, url, sha); err != nil {
		const advice = "submodule %q: commit %s cannot be had from the target branch's URL, and no other is used: push it there, merge a change of URL first, run git submodule update --init, %s (%w)"
		return "", fmt.Errorf(advice, path, short(sha), orExclude, err)
	}
	c, _, err := r.commit(ctx, sha)
	return c.Tree, err
}

// idleModules returns the paths of m's submodules that a recursive clone leaves
// empty, because they have update = none. One that the user has checked out all
// the same is not among them.
func (r *Repo) idleModules(ctx context.Context, m *module) map[string]bool {
	if m.idle != nil || m.tree == "" {
		return m.idle
	}
	// A malformed file makes no submodule idle, and is reported if a URL is needed.
	settings, _ := r.readConfig(ctx, m.tree, ".gitmodules")
	m.idle = map[string]bool{}
	for key, value := range settings {
		if section, ok := strings.CutSuffix(key, ".path"); ok && settings[section+".update"] == "none" {
			path := join(m.path, strings.Trim(value, "/"))
			if _, err := os.Lstat(filepath.Join(r.Root, path, ".git")); r.Bare || err != nil {
				m.idle[path] = true
			}
		}
	}
	return m.idle
}

// addLocalModules makes readable the submodules that git keeps for the
// repository, and the one that is checked out at path.
func (r *Repo) addLocalModules(ctx context.Context, path string) {
	for _, dir := range []string{r.dirs.gitDir, r.dirs.common} {
		r.objects.add(moduleStores(filepath.Join(dir, "modules"))...)
	}
	dir := filepath.Join(r.Root, path)
	if info, err := os.Lstat(filepath.Join(dir, ".git")); r.Bare || err != nil || !info.IsDir() {
		return
	}
	if l, err := locate(ctx, r.git.in(dir)); err == nil && l.root == dir {
		r.objects.add(l.common)
	}
}

// moduleStores finds the git folders under dir, nested ones too.
func moduleStores(dir string) []string {
	if info, err := os.Stat(filepath.Join(dir, "HEAD")); err == nil && !info.IsDir() {
		return append(moduleStores(filepath.Join(dir, "modules")), dir)
	}
	var stores []string
	entries, _ := os.ReadDir(dir) // most repositories have no such folder
	for _, e := range entries {
		if e.IsDir() {
			stores = append(stores, moduleStores(filepath.Join(dir, e.Name()))...)
		}
	}
	return stores
}

// fetchModule downloads one commit into a temporary repository.
func (r *Repo) fetchModule(ctx context.Context, url, sha string) error {
	r.fetching.Lock()
	defer r.fetching.Unlock()
	if _, _, err := r.commit(ctx, sha); err == nil {
		return nil
	}
	git, err := r.scratch(ctx, sha)
	if err != nil {
		return err
	}
	git = r.guarded(ctx, git)
	err = git.fetch(ctx, url, []string{"--depth=1"}, sha)
	if said(err, "unadvertised object", "does not support shallow") {
		// An old or static server gives only what its refs reach.
		if err = git.fetch(ctx, url, nil, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"); err == nil {
			if _, absent := git.run(ctx, "cat-file", "-e", sha); absent != nil {
				err = usage.Errorf("no branch or tag of %s has it", git.redact(url))
			}
		}
	}
	if err == nil {
		r.objects.add(git.dir)
	}
	return err
}

// guarded limits git to the protocols that it allows a submodule. A repository
// from elsewhere cannot then name a folder of this machine.
func (r *Repo) guarded(ctx context.Context, git runner) runner {
	if r.fromHere(ctx) {
		git = git.set("protocol.file.allow=always")
	}
	return git.with("GIT_PROTOCOL_FROM_USER=0")
}

// isLocal follows git's rule: a colon before any slash makes a URL remote.
func isLocal(url string) bool {
	first, _, _ := strings.Cut(url, "/")
	return first == "file:" || !strings.Contains(first, ":")
}

// trustedURL returns the URL of the repository whose files are at path, the top
// one for "", or "" if no trusted tree has it.
func (r *Repo) trustedURL(ctx context.Context, path string) (string, error) {
	top := r.remoteURL(ctx)
	if top != "" && isLocal(top) && !strings.HasPrefix(top, "file:") {
		top = absolute(r.Root, top)
	}
	if path == "" {
		return top, nil
	}
	if top == "" {
		top = r.Root
	}
	_, trusted := r.settings()
	for _, id := range trusted {
		if url, err := r.urlWithin(ctx, id, "", top, path); url != "" || err != nil {
			return url, err
		}
	}
	return "", nil
}

// urlWithin looks for path among the submodules of the repository that is at
// dir in a trusted tree, and came from parentURL. A nested submodule's URL is
// read from the trusted commit of the outer one, which head may have moved.
func (r *Repo) urlWithin(ctx context.Context, treeID, dir, parentURL, path string) (string, error) {
	settings, err := r.readConfig(ctx, treeID, join(dir, ".gitmodules"))
	if err != nil {
		return "", err
	}
	for key, value := range settings {
		section, ok := strings.CutSuffix(key, ".path")
		at := join(dir, strings.Trim(value, "/"))
		if !ok || len(at) <= len(join(dir, "")) || settings[section+".url"] == "" {
			continue
		}
		url := resolveURL(parentURL, settings[section+".url"])
		if at == path {
			return url, nil
		}
		if strings.HasPrefix(path, at+"/") {
			return r.urlWithin(ctx, treeID, at, url, path)
		}
	}
	return "", nil
}

// readConfig reads a file of git's settings from a tree. An absent one is empty.
func (r *Repo) readConfig(ctx context.Context, treeID, path string) (map[string]string, error) {
	data, err := r.ReadFile(ctx, treeID, path, maxObject)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	out, err := r.git.feed(ctx, string(data), "config", "--no-includes", "--null", "--list", "--file", "-")
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	settings := map[string]string{}
	for _, record := range records(out) {
		key, value, _ := strings.Cut(record, "\n")
		settings[key] = value
	}
	return settings, nil
}

// resolveURL reads a URL that starts with ./ or ../ from that of the parent
// repository, which counts as a folder. It never leaves the parent's host.
func resolveURL(parent, url string) string {
	if !strings.HasPrefix(url, "./") && !strings.HasPrefix(url, "../") {
		return url
	}
	host, path := "", parent
	if scheme, rest, ok := strings.Cut(parent, "://"); ok {
		name, within, _ := strings.Cut(rest, "/")
		host, path = scheme+"://"+name, "/"+within
	} else if !isLocal(parent) {
		name, within, _ := strings.Cut(parent, ":")
		host, path = name+":", within
	}
	return host + filepath.Join(path, url)
}
