package tensor

// Noise is the set of a tensor's elements that move between runs of one program
// on the same inputs. Its zero value is empty.
type Noise struct {
	// words holds a bit for each element, by its place in base's file.
	words map[int64]uint64
}

// movedShare is how much of its tolerance an element must use up to count as noisy.
// One that does so in a few runs will pass the tolerance in some run of hundreds.
const movedShare = 0.25

func (n *Noise) has(at int64) bool { return n.words[at/64]&(1<<(at%64)) != 0 }

func (n *Noise) add(at int64) {
	if n.words == nil {
		n.words = map[int64]uint64{}
	}
	n.words[at/64] |= 1 << (at % 64)
}
