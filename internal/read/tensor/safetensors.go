package tensor

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
)

// readSafetensors returns the tensors in the order of their data.
func readSafetensors(file io.ReaderAt, size int64) ([]*Tensor, error) {
	lead, err := header(file, 0, 8)
	if err != nil {
		return nil, err
	}
	text, err := header(file, 8, binary.LittleEndian.Uint64(lead))
	if err != nil {
		return nil, err
	}
	var entries map[string]json.RawMessage
	if err := json.Unmarshal(text, &entries); err != nil {
		return nil, fmt.Errorf("its header is not a JSON object: %w", err)
	}
	delete(entries, "__metadata__")
	if len(entries) > maxTensors {
		return nil, fmt.Errorf("it holds more tensors than the limit of %d", maxTensors)
	}
	var tensors []*Tensor
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		t := &Tensor{Name: name, file: file, offset: 8 + int64(len(text))}
		if err := t.describe(entries[name], size); err != nil {
			return nil, fmt.Errorf("tensor %.100q: %w", name, err)
		}
		tensors = append(tensors, t)
	}
	slices.SortStableFunc(tensors, func(a, b *Tensor) int { return cmp.Compare(a.offset, b.offset) })
	// Shared data would let a small file take very long to read.
	end := int64(0)
	for _, t := range tensors {
		if t.Len() > 0 && t.offset < end {
			return nil, fmt.Errorf("tensor %.100q overlaps another", t.Name)
		}
		end = max(end, t.offset+t.Len()*t.DType.size())
	}
	return tensors, nil
}

// describe fills in t, whose offset is that of all the data, from its entry.
func (t *Tensor) describe(text []byte, fileSize int64) error {
	var entry struct {
		DType   string   `json:"dtype"`
		Shape   Index    `json:"shape"`
		Offsets [2]int64 `json:"data_offsets"`
	}
	if err := json.Unmarshal(text, &entry); err != nil {
		return fmt.Errorf("its entry is not valid: %w", err)
	}
	t.DType, t.Shape = ParseDType(entry.DType), entry.Shape
	if entry.DType == "C64" {
		t.DType, t.Shape = "fp32", append(t.Shape, 2)
	}
	from, to := entry.Offsets[0], entry.Offsets[1]
	switch {
	case t.DType == "":
		return fmt.Errorf("its dtype, %.20q, is not one that can be compared", entry.DType)
	case from < 0 || to < from || to > fileSize-t.offset:
		return fmt.Errorf("its data, from byte %d to %d, is not within the file", from, to)
	}
	t.offset += from
	return t.fills(to - from)
}
