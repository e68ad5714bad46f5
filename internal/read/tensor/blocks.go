package tensor

import (
	"cmp"
	"context"
	"slices"
)

const (
	// edge is how many elements of a tile lie together in either order.
	edge = 256
	// blockLen is the most elements that are held of one tensor.
	blockLen = edge * edge
)

// A block holds the same elements of two tensors.
type block struct {
	base, head []byte
	// index returns where in the tensors its element i is.
	index func(i int) Index
	// place returns how many elements come before it in base's file.
	place func(i int) int64
}

// eachBlock passes every element of two like tensors to visit, once.
func eachBlock(ctx context.Context, base, head *Tensor, visit func(block)) error {
	if base.order != head.order && len(base.Shape) > 1 && base.Len() > 0 {
		return eachTile(ctx, base, head, visit)
	}
	size, total := base.DType.size(), base.Len()
	first := int64(0)
	b := block{index: func(i int) Index { return unravel(first+int64(i), base.Shape, base.order) }}
	b.place = func(i int) int64 { return first + int64(i) }
	b.base = make([]byte, min(total, blockLen)*size)
	if b.head = b.base; head != base {
		b.head = make([]byte, len(b.base))
	}
	for ; first < total && ctx.Err() == nil; first += blockLen {
		n := min(total-first, blockLen) * size
		b.base, b.head = b.base[:n], b.head[:n]
		err := base.read(b.base, first)
		if err == nil && head != base {
			err = head.read(b.head, first)
		}
		if err != nil {
			return err
		}
		visit(b)
	}
	return ctx.Err()
}

// eachTile serves tensors that are stored in different orders. A tile is long
// in the axes that vary fastest in either, so both files are read in runs.
func eachTile(ctx context.Context, base, head *Tensor, visit func(block)) error {
	base, baseErr := base.seekable()
	head, headErr := head.seekable()
	if err := cmp.Or(baseErr, headErr); err != nil {
		return err
	}
	shape := base.Shape
	full := slices.Repeat(Index{1}, len(shape))
	for _, o := range []order{base.order, head.order} {
		room := int64(edge)
		for _, d := range o.fastestFirst(len(shape)) {
			n := min(shape[d], room)
			full[d], room = max(full[d], n), room/n
		}
	}
	grid, tiles := make(Index, len(shape)), int64(1)
	for d := range shape {
		grid[d] = (shape[d] + full[d] - 1) / full[d]
		tiles *= grid[d]
	}
	size := base.DType.size()
	origin, extent := make(Index, len(shape)), make(Index, len(shape))
	b := block{base: make([]byte, blockLen*size), head: make([]byte, blockLen*size), index: func(i int) Index {
		at := unravel(int64(i), extent, cOrder)
		for d := range at {
			at[d] += origin[d]
		}
		return at
	}}
	steps := strides(shape, base.order)
	b.place = func(i int) (place int64) {
		for d, at := range b.index(i) {
			place += at * steps[d]
		}
		return place
	}
	scratch := make([]byte, blockLen*size)
	for tile := int64(0); tile < tiles && ctx.Err() == nil; tile++ {
		n := size
		for d, at := range unravel(tile, grid, cOrder) {
			origin[d] = at * full[d]
			extent[d] = min(full[d], shape[d]-origin[d])
			n *= extent[d]
		}
		b.base, b.head = b.base[:n], b.head[:n]
		if err := base.readTile(b.base, scratch, origin, extent); err != nil {
			return err
		}
		if err := head.readTile(b.head, scratch, origin, extent); err != nil {
			return err
		}
		visit(b)
	}
	return ctx.Err()
}

// readTile fills dst with a box of the tensor, in C order.
func (t *Tensor) readTile(dst, scratch []byte, origin, extent Index) error {
	size, axes := t.DType.size(), t.order.fastestFirst(len(extent))
	inFile, inTile := strides(t.Shape, t.order), strides(extent, cOrder)
	run := int64(1)
	for _, d := range axes {
		if run *= extent[d]; extent[d] < t.Shape[d] {
			break
		}
	}
	var from, to int64
	for d := range origin {
		from += origin[d] * inFile[d]
	}
	at := make(Index, len(extent))
	for range int64(len(dst)) / size / run {
		if err := t.read(scratch[:run*size], from); err != nil {
			return err
		}
		for i := range run {
			copy(dst[to*size:][:size], scratch[i*size:])
			for _, d := range axes {
				at[d], from, to = at[d]+1, from+inFile[d], to+inTile[d]
				if at[d] < extent[d] {
					break
				}
				at[d], from, to = 0, from-extent[d]*inFile[d], to-extent[d]*inTile[d]
			}
		}
	}
	return nil
}

// An order is the way that a tensor's elements follow one another in its file.
type order int

const (
	cOrder       order = iota // the last index varies fastest
	fortranOrder              // the first does
	fortranPairs              // complex numbers in Fortran order: the last index, then the first
)

// fastestFirst returns the axes, from the one that varies fastest on.
func (o order) fastestFirst(dims int) []int {
	axes := make([]int, dims)
	for d := range axes {
		switch o {
		case cOrder:
			axes[d] = dims - 1 - d
		case fortranOrder:
			axes[d] = d
		case fortranPairs:
			axes[d] = (d + dims - 1) % dims
		}
	}
	return axes
}

func strides(shape Index, o order) Index {
	out, step := make(Index, len(shape)), int64(1)
	for _, d := range o.fastestFirst(len(shape)) {
		out[d], step = step, step*shape[d]
	}
	return out
}

func unravel(position int64, shape Index, o order) Index {
	at := strides(shape, o)
	for d := range at {
		at[d] = position / at[d] % shape[d]
	}
	return at
}
