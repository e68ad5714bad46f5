package loadgen

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/internal/plain"
)

// message picks the sentence out of a server's error, in the layouts of OpenAI,
// of older vLLM and SGLang, and of FastAPI. Any other text is kept whole.
func message(text string) string {
	if strings.HasPrefix(text, "{") {
		for _, path := range []string{"error.message", "message", "error", "detail.0.msg", "detail"} {
			if found := gjson.Get(text, path).String(); found != "" {
				return found
			}
		}
	}
	return text
}

// idTrouble matches what servers say when token ids are the cause: Atom wants a
// string, a tiny model lacks the ids, and llama.cpp cannot parse an answer that
// repeats a token which is part of a character.
var idTrouble = regexp.MustCompile(`valid string|invalid tokens|out of vocabulary|Failed to parse input`)

// shown is an error that may quote the server. Its text is one short line,
// without the secret that the server was sent.
type shown struct {
	err    error
	secret string
	ids    bool // the prompt was token ids
}

func (s shown) Error() string {
	const longest = 300
	text := s.err.Error()
	if len(s.secret) > 3 { // a shorter one is a dummy, and part of ordinary words
		text = strings.ReplaceAll(text, s.secret, "***")
	}
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	if s.ids && idTrouble.MatchString(text) {
		text += "; prompts are token ids, so try text_prompts: true"
	}
	return plain.Line(text)
}

func (s shown) Unwrap() error { return s.err }
