package config

import (
	"slices"

	"gopkg.in/yaml.v3"
)

// A Salvaged is what can be used of a file that [Parse] refuses.
type Salvaged struct {
	*File
	// GateIntact means that no mistake was in the gate block.
	GateIntact bool
}

// Salvage reads a file as if each plainly misspelt key were spelt right, and
// everything else that [Parse] refuses were left out. It is for the revisions
// that a change cannot edit: their mistakes must neither block the change that
// repairs them, nor take the rest of their file with them. File is nil if nothing
// can be read, as after a syntax error.
func Salvage(data []byte) Salvaged {
	// Leaving out a key can leave its entry incomplete, and that its list, and so on upwards.
	const passes = 8
	l := newLoader("")
	root, ok := l.document(data)
	if !ok || l.refusals > 0 || !root.isMap() {
		return Salvaged{}
	}
	gateIntact := true
	if gate, ok := root.get("gate"); ok {
		before := l.refusals
		readGate(gate)
		gateIntact = l.refusals == before
	}
	for range passes {
		root.l = newLoader("")
		f := &File{Gate: DefaultGate()}
		if readTop(root, f); root.l.refusals == 0 {
			return Salvaged{f, gateIntact}
		}
		// A misspelt key causes other problems, which its right spelling ends.
		if len(root.l.misspelt) > 0 {
			for _, m := range root.l.misspelt {
				m.rename()
			}
			continue
		}
		for _, at := range root.l.refused {
			at.remove()
		}
	}
	return Salvaged{}
}

// A position is where a value is written: as a node within a map or a list.
type position struct{ parent, node *yaml.Node }

// remove takes the value, with its key if it has one, out of the document.
func (p position) remove() {
	if p.parent == nil {
		return
	}
	switch i := slices.Index(p.parent.Content, p.node); {
	case i < 0:
	case p.parent.Kind == yaml.MappingNode:
		p.parent.Content = slices.Delete(p.parent.Content, i-1, i+1)
	default:
		p.parent.Content = slices.Delete(p.parent.Content, i, i+1)
	}
}

// A misspelling is the value of an unknown key, and the key that was meant.
type misspelling struct {
	position
	meant string
}

func (m misspelling) rename() {
	key := m.parent.Content[slices.Index(m.parent.Content, m.node)-1]
	*key = yaml.Node{Kind: yaml.ScalarNode, Value: m.meant, Line: key.Line}
}
