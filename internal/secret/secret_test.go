package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const token = "hf_Zq8/LmX4+vB7nR2kT9wYc3Dj"

func newSet(secrets ...string) *Set {
	var s Set
	s.Add(secrets...)
	return &s
}

func TestMask(t *testing.T) {
	s := newSet(token, "it's-2", "{\n  \"private_key\": \"MIIEvQIBADANBgkqhkiG9w0B\"\n}")
	for text, want := range map[string]string{
		"+ curl -H 'Bearer " + token + "' x":    "+ curl -H 'Bearer ***' x",
		token + "\n" + token:                    "***\n***",
		"?t=" + url.QueryEscape(token) + "&a=1": "?t=***&a=1",
		fmt.Sprintf("%x.", token):               "***.",
		token[:13] + "\n" + token[13:]:          "***\n***",
		"it printed " + token[:9] + "...":       "it printed ***",
		`+ login 'it'\''s-2' it's-2 it's`:       "+ login '***' *** it's",
		"{ MIIEvQIBADANBgkqhkiG9w0B }":          "{ *** }",
		"hf_ and hf_Zq8 are not the token":      "hf_ and hf_Zq8 are not the token",
	} {
		if got := s.Mask(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	if got := (*Set)(nil).Mask(token); got != token {
		t.Errorf("no set gave %q", got)
	}
}

func TestBase64IsMaskedAtAnyAlignment(t *testing.T) {
	for _, secret := range []string{token, "hunter2"} {
		for _, user := range []string{"", "a:", "me:", "you:"} {
			for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
				text := encoding.EncodeToString([]byte(user + secret + "\n"))
				// What is left encodes the user, the newline and at most a byte of the secret.
				if got := newSet(secret).Mask(text); len(got) > len(Mask)+(len(user)+1)*4/3+5 {
					t.Errorf("%q became %q", text, got)
				}
			}
		}
	}
}

func TestWriterIsBlindToWhereWritesEnd(t *testing.T) {
	text := []byte("a " + token + " b\n" + token)
	for size := 1; size <= len(text); size++ {
		var out strings.Builder
		w := newSet(token).Writer(&out)
		for chunk := range slices.Chunk(text, size) {
			if _, err := w.Write(chunk); err != nil {
				t.Fatal(err)
			}
		}
		if !strings.HasPrefix(out.String(), "a *** b\n") {
			t.Errorf("a whole line was held back: %q", &out)
		}
		if err := w.Close(); err != nil || out.String() != "a *** b\n***" {
			t.Errorf("writes of %d bytes gave %q, %v", size, &out, err)
		}
	}
}

func TestNoCutLeavesAnyOfASecret(t *testing.T) {
	const rest = "------------ the end"
	for cut := range token {
		if got := newSet(token).MaskTail(token[cut:] + rest); !strings.HasSuffix(rest, got) || !strings.HasSuffix(got, "the end") {
			t.Errorf("cut at %d gave %q", cut, got)
		}
		text := []byte(token + "-" + token)
		if got := newSet(token).Excerpt(text, cut, len(token)+2+cut); got != "***-***" {
			t.Errorf("the excerpt from %d is %q", cut, got)
		}
	}
}

func TestEdit(t *testing.T) {
	type word string
	type value struct {
		Text  string
		Word  word
		Next  *value
		List  []string
		ByKey map[string][]string
		Raw   json.RawMessage
	}
	with := func(text string) *value {
		return &value{
			Text: text, Word: token, Next: &value{List: []string{"a", text}}, ByKey: map[string][]string{text: {text}},
			Raw: json.RawMessage(`{"n": 12345678, "errors": ["\"` + text + `"]}`),
		}
	}
	got := with(token)
	Edit(got, newSet(token, "12345678").Mask)
	if diff := cmp.Diff(with(Mask), got); diff != "" {
		t.Error(diff)
	}
}
