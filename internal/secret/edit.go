package secret

import (
	"encoding/json"
	"reflect"
	"regexp"
	"sync"
)

// Edit applies mask to every string that can be reached from the pointer v, also
// within raw JSON, so that a new field of a report cannot be forgotten. Named string
// types, such as a verdict, hold Magpie's own words and are left alone.
func Edit(v any, mask func(string) string) { edit(reflect.ValueOf(v), mask) }

var jsonString = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:[^"\\]|\\.)*"`) })

func edit(v reflect.Value, mask func(string) string) {
	switch kind := v.Kind(); {
	case !v.IsValid() || v.IsZero():
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(mask(v.String()))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes(jsonString().ReplaceAllFunc(v.Bytes(), func(literal []byte) []byte {
			var text string
			if json.Unmarshal(literal, &text) == nil && mask(text) != text {
				literal, _ = json.Marshal(mask(text))
			}
			return literal
		}))
	case kind == reflect.Pointer:
		edit(v.Elem(), mask)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				edit(value, mask)
			}
		}
	case kind == reflect.Slice, kind == reflect.Array:
		for i := range v.Len() {
			edit(v.Index(i), mask)
		}
	case kind == reflect.Map:
		edited := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			edited.SetMapIndex(editedCopy(key, mask), editedCopy(value, mask))
		}
		v.Set(edited)
	}
}

func editedCopy(v reflect.Value, mask func(string) string) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	edit(copied, mask)
	return copied
}
