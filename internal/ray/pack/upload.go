package pack

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/tree"
)

// A Store keeps packages, and may forget them.
type Store interface {
	// HasPackage reports whether the store holds the package, and asks it to
	// keep that name for a while.
	HasPackage(ctx context.Context, name string) (bool, error)
	PutPackage(ctx context.Context, name string, zip []byte) error
	// Notes calls each with the Notes of earlier uploads, in any order.
	Notes(ctx context.Context, each func(name, note string)) error
}

// A Shipment is what [Upload] left in a store.
type Shipment struct {
	Manifest Manifest
	// Notes describes each new package, by name. A store that hands them back
	// lets later uploads draw on those packages, from any machine.
	Notes map[string]string
}

const (
	// small is the most that is uploaded without looking for it in older packages.
	small = 256 << 10
	// maxProbes bounds the questions about older packages, most of which may
	// have expired, and maxReused the length of a chain of small changes.
	maxProbes = 256
	maxReused = 32
)

// Upload makes sure that the store holds the trees with the given ids. Name the
// tree that changes least often first. A new salt gives every package a new
// name, to get past a damaged copy that a node has cached.
func Upload(ctx context.Context, store Store, src tree.Source, ids []string, salt int) (*Shipment, error) {
	u := &upload{store: store, src: src, covered: map[string]bool{}}
	u.Manifest.Trees = map[string]Layout{}
	u.Notes = map[string]string{}

	// First look for the packages that the same trees would have made.
	var missing [][]*chunk // for each tree
	seen := map[string]bool{}
	for _, id := range ids {
		files, err := src.Files(ctx, id)
		if err != nil {
			return nil, err
		}
		chunks := cut(files, salt)
		u.Manifest.Trees[id] = Layout{Chunks: joinIDs(chunks), Digest: digest(files)}
		lacking, err := u.lacking(ctx, slices.DeleteFunc(chunks, func(c *chunk) bool {
			again := seen[c.ID]
			seen[c.ID] = true
			return again
		}))
		if err != nil {
			return nil, err
		}
		missing = append(missing, lacking)
	}
	if err := u.reuse(ctx, slices.Concat(missing...)); err != nil {
		return nil, err
	}
	for _, chunks := range missing {
		if err := u.send(ctx, slices.DeleteFunc(chunks, func(c *chunk) bool { return u.covered[c.ID] })); err != nil {
			return nil, err
		}
	}
	return &u.Shipment, nil
}

type upload struct {
	Shipment
	store   Store
	src     tree.Source
	covered map[string]bool // the chunks found in older packages
}

// lacking groups chunks into packages, takes those that the store has, and
// returns the chunks of the others.
func (u *upload) lacking(ctx context.Context, chunks []*chunk) ([]*chunk, error) {
	var rest []*chunk
	for _, group := range groups(chunks) {
		switch ok, err := u.take(ctx, packName(group)); {
		case err != nil:
			return nil, err
		case !ok:
			rest = append(rest, group...)
		}
	}
	return rest, nil
}

// take adds a package to the manifest if the store has it.
func (u *upload) take(ctx context.Context, name string) (bool, error) {
	ok, err := u.store.HasPackage(ctx, name)
	if ok {
		u.Manifest.Packs = append(u.Manifest.Packs, name)
	}
	return ok, err
}

// reuse takes the older packages that hold the most of the missing chunks.
func (u *upload) reuse(ctx context.Context, missing []*chunk) error {
	wanted := make(map[string]int64, len(missing))
	var left int64
	for _, c := range missing {
		wanted[c.ID] = c.weight()
		left += wanted[c.ID]
	}
	if left <= small {
		return nil
	}
	gain := func(note string) (total int64) {
		for _, id := range splitIDs(note) {
			total += wanted[id]
		}
		return total
	}
	type offer struct {
		name, note string
		gain       int64
	}
	var offers []offer
	// Without the notes everything is uploaded, which is slower and still right.
	_ = u.store.Notes(ctx, func(name, note string) {
		if g := gain(note); g > 0 && name == nameFor(note) {
			offers = append(offers, offer{name, note, g})
		}
	})
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(b.gain, a.gain) })

	probes := 0
	limit := len(u.Manifest.Packs) + int(left/packSize) + maxReused
	for _, o := range offers {
		if probes == maxProbes || len(u.Manifest.Packs) == limit {
			break
		}
		if gain(o.note) == 0 {
			continue
		}
		switch ok, err := u.take(ctx, o.name); {
		case err != nil:
			return err
		case !ok:
			probes++
			continue
		}
		for _, id := range splitIDs(o.note) {
			u.covered[id] = true
			delete(wanted, id)
		}
	}
	return nil
}

// send uploads the chunks of one tree.
func (u *upload) send(ctx context.Context, chunks []*chunk) error {
	var todo [][]*chunk
	for _, group := range groups(chunks) {
		// Asking first is also what makes Ray delete the package in the end.
		switch ok, err := u.take(ctx, packName(group)); {
		case err != nil:
			return err
		case !ok:
			todo = append(todo, group)
		}
	}
	return write(ctx, u.src, todo, func(group []*chunk, zip []byte) error {
		name := packName(group)
		u.Manifest.Packs = append(u.Manifest.Packs, name)
		u.Notes[name] = joinIDs(group)
		return u.store.PutPackage(ctx, name, zip)
	})
}

// groups splits chunks into the contents of packages.
func groups(chunks []*chunk) [][]*chunk {
	var all [][]*chunk
	var start int
	var size int64
	for i, c := range chunks {
		if size += c.weight(); size >= packSize || i == len(chunks)-1 {
			all = append(all, chunks[start:i+1])
			start, size = i+1, 0
		}
	}
	return all
}

func joinIDs(chunks []*chunk) string {
	var ids strings.Builder
	for _, c := range chunks {
		ids.WriteString(c.ID)
	}
	return ids.String()
}

func packName(group []*chunk) string { return nameFor(joinIDs(group)) }

func nameFor(ids string) string {
	sum := sha256.Sum256([]byte(ids))
	return fmt.Sprintf("magpie-tree-%x", sum[:12])
}
