// Package secret keeps known secrets out of the text that leaves a run.
//
// Package environ says which values are secret. A worker puts them in a [Set],
// which reaches its programs through the context, so that their logs are masked
// before they are cut or stored. [Edit] then masks the whole report.
//
// Masking stops accidents, such as set -x. Code that holds a secret and means to
// leak it can always find another encoding.
package secret

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
)

// Mask is what stands in a secret's place, as in GitHub's own logs.
const Mask = "***"

const (
	// pieceSize is how long a part of a secret must be for it to be masked alone.
	// So a secret is still found when it is cut, wrapped, quoted or interleaved
	// with other output, and ordinary words hardly ever match.
	pieceSize = 12
	// keySize is the length of the shortest text that is masked.
	keySize = 4
	// longestPiece allows for an ellipsis.
	longestPiece = pieceSize + 3
)

// A Set holds secrets. The zero Set and a nil one mask nothing. Goroutines may
// share it between calls of Add.
type Set struct {
	// pieces holds the texts to mask, by their first bytes.
	pieces map[[keySize]byte][]string
	// starts[a][b] spares most of a log the map, by saying whether a piece starts with ab.
	starts *[256][256]bool
}

// Add adds secrets, each also in the encodings that programs commonly print.
func (s *Set) Add(secrets ...string) {
	for _, secret := range secrets {
		for _, text := range encodings(secret) {
			for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
				if len(line) < pieceSize && len(line) < len(text) {
					continue // such as a brace of a JSON key file
				}
				for i := 0; i == 0 || i+pieceSize <= len(line); i++ {
					s.addPiece(line[i:min(len(line), i+pieceSize)])
				}
			}
		}
		// A message that quotes output may clip it within the first piece.
		for n := keySize; n < min(len(secret), pieceSize); n++ {
			s.addPiece(secret[:n] + "...")
			s.addPiece(secret[:n] + "…")
		}
	}
}

func (s *Set) addPiece(piece string) {
	if len(piece) < keySize {
		return
	}
	if s.pieces == nil {
		s.pieces = map[[keySize]byte][]string{}
		s.starts = new([256][256]bool)
	}
	if key := [keySize]byte([]byte(piece)); !slices.Contains(s.pieces[key], piece) {
		s.pieces[key] = append(s.pieces[key], piece)
		s.starts[key[0]][key[1]] = true
	}
}

func encodings(secret string) []string {
	quoted, _ := json.Marshal(secret)
	all := []string{
		secret, url.QueryEscape(secret), url.PathEscape(secret), hex.EncodeToString([]byte(secret)),
		string(quoted[1 : len(quoted)-1]), strings.ReplaceAll(secret, "'", `'\''`),
	}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		all = append(all, encoding.EncodeToString([]byte(secret)))
		// Within longer data, as in user:password, the secret may start at any of the
		// three bytes of a group. The characters at its ends depend on its neighbours.
		for shift := range 3 {
			text := encoding.EncodeToString([]byte(strings.Repeat(" ", shift) + secret))
			from := (shift*8 + 5) / 6
			to := (shift + len(secret)) * 8 / 6
			all = append(all, text[from:max(from, to)])
		}
	}
	return all
}

func (s *Set) empty() bool { return s == nil || s.pieces == nil }

// match returns the length of the longest piece that text starts with, or zero.
func (s *Set) match(text []byte) (n int) {
	if len(text) < keySize || !s.starts[text[0]][text[1]] {
		return 0
	}
	for _, piece := range s.pieces[[keySize]byte(text)] {
		if len(piece) <= len(text) && string(text[:len(piece)]) == piece {
			n = max(n, len(piece))
		}
	}
	return n
}

// Mask returns text with [Mask] in place of each secret.
func (s *Set) Mask(text string) string {
	if s.empty() {
		return text
	}
	var out strings.Builder
	w := s.Writer(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

// MaskTail is [Set.Mask] for the end of a longer text. It also drops the first few
// bytes, which may be too little of a secret to be recognised.
func (s *Set) MaskTail(text string) string {
	if s.empty() {
		return text
	}
	text = s.Mask(text)
	return strings.ToValidUTF8(text[min(len(text), pieceSize-1):], "")
}

// Excerpt returns text[from:to], masked as it would be within the whole text.
func (s *Set) Excerpt(text []byte, from, to int) string {
	if s.empty() {
		return string(text[from:to])
	}
	var out strings.Builder
	before := max(0, from-longestPiece)
	w := &writer{set: s, out: io.Discard, held: bytes.Clone(text[before:min(len(text), to+longestPiece)])}
	_ = w.flush(from - before)
	w.out = &out
	w.masking = false
	_ = w.flush(to - from)
	return out.String()
}

type contextKey struct{}

// NewContext returns a context that carries the set.
func NewContext(ctx context.Context, s *Set) context.Context {
	return context.WithValue(ctx, contextKey{}, s)
}

// FromContext returns the set that ctx carries, or nil.
func FromContext(ctx context.Context) *Set {
	s, _ := ctx.Value(contextKey{}).(*Set)
	return s
}
