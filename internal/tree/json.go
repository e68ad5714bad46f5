package tree

import "encoding/json"

// A wireFile is a [File] in JSON. Its path goes as bytes, because a JSON string
// cannot hold a name that is not UTF-8.
type wireFile struct {
	Path []byte
	Mode Mode
	Blob string
	Size int64
}

// MarshalJSON implements [json.Marshaler].
func (f File) MarshalJSON() ([]byte, error) {
	return json.Marshal(wireFile{[]byte(f.Path), f.Mode, f.Blob, f.Size})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (f *File) UnmarshalJSON(data []byte) error {
	var w wireFile
	err := json.Unmarshal(data, &w)
	*f = File{string(w.Path), w.Mode, w.Blob, w.Size}
	return err
}
