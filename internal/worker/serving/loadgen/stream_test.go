package loadgen

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/org/magpie-action/internal/read/inferencex"
	"pgregory.net/rapid"
)

const (
	token    = `data: {"id":"a","choices":[{"index":0,"text":"x","finish_reason":null}],"usage":null}` + "\n\n"
	usageOf4 = `data: {"choices":[],"usage":{"prompt_tokens":4,"completion_tokens":4}}` + "\n\n"
	done     = "data: [DONE]\n\n"
)

var fourTokens = strings.Repeat(token, 4)

// readAnswer reads the answer to a request of four ids for four tokens.
func readAnswer(body io.Reader) (*stream, error) {
	s := new(stream)
	s.reset(request{input: 4, output: 4, exact: true}, &watch{client: &client{epoch: time.Now()}})
	return s, s.read(body)
}

func fixture(t *testing.T, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestStreamAccepts(t *testing.T) {
	whole := fourTokens + usageOf4 + done
	for _, c := range []struct {
		name, body    string
		chunks, input int
	}{
		{"vLLM and SGLang", whole, 4, 4},
		{"llama-server", fixture(t, "llama-completions.sse"), 5, 4},
		{"llama-server chat", fixture(t, "llama-chat.sse"), 6, 13},
		{"several tokens a chunk", token + token + usageOf4 + done, 2, 4},
		{"empty text", strings.ReplaceAll(whole, `"x"`, `""`), 4, 4},
		{"text that looks like an error", strings.ReplaceAll(whole, `"x"`, `"\",\"error\":\"data: [DONE]\\"`), 4, 4},
		{"null error", strings.ReplaceAll(whole, `"usage":null`, `"error":null`), 4, 4},
		{"CRLF", strings.ReplaceAll(whole, "\n", "\r\n"), 4, 4},
		{"no space", strings.ReplaceAll(whole, "data: ", "data:"), 4, 4},
		{"comments and fields", "\uFEFF" + strings.ReplaceAll(whole, "\n\n", "\n\n: ping\n\nevent: message\nid: 1\ndata:\n\n"), 4, 4},
		{"running usage", `data: {"choices":[{"text":"x"}],"usage":{"completion_tokens":1}}` + "\n\n" +
			`data: {"choices":[{"text":"x"}],"usage":{"completion_tokens":4}}` + "\n\n" + done, 2, 4},
		{"overshoot", strings.Replace(whole, `"completion_tokens":4`, `"completion_tokens":4000`, 1), 4, 4},
		{"long line", strings.Replace(whole, `"x"`, `"`+strings.Repeat("x", 100_000)+`"`, 1), 4, 4},
		{"no last newline", strings.TrimSpace(whole), 4, 4},
		{"closed without DONE", fourTokens + usageOf4, 4, 4},
		{"chunks after DONE", whole + token, 4, 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader, iotest.HalfReader} {
				s, err := readAnswer(split(strings.NewReader(c.body)))
				if err != nil || s.chunks != c.chunks || s.input != c.input || s.output != 4 {
					t.Errorf("got %d chunks, %d tokens in and %d out, %v", s.chunks, s.input, s.output, err)
				}
			}
		})
	}
}

func TestStreamRefuses(t *testing.T) {
	for _, c := range []struct{ body, want string }{
		{token + `data: {"error":{"message":"out of memory","code":500}}` + "\n\n" + done, "reported an error: out of memory"},
		{token + `data: {"object":"error","message":"too long"}` + "\n\n" + done, "reported an error: too long"},
		{token + `error: {"code":400,"message":"no context left"}` + "\n\n" + done, "reported an error: no context left"},
		{fourTokens + usageOf4 + `data: {"error":"late"}` + "\n\n" + done, "reported an error: late"},
		{token + `data: {"choices":[{"te` + "\n\n", "not a JSON object"},
		{fourTokens, "cut after 4 chunks: it ended without [DONE]"},
		{token + `data: {"choices":[{"te`, "cut after 1 chunks"},
		{fourTokens + done, "no usage block"},
		{fourTokens + strings.Replace(usageOf4, `"completion_tokens":4`, `"completion_tokens":null`, 1) + done, "no usage block"},
		{fourTokens + strings.Replace(usageOf4, `"completion_tokens":4`, `"completion_tokens":3`, 1) + done, "asked for: 3 of 4"},
		{fourTokens + strings.Replace(usageOf4, `"prompt_tokens":4`, `"prompt_tokens":2`, 1) + done, "read 2 of a prompt of 4"},
		{fourTokens + strings.Replace(usageOf4, `"prompt_tokens":4`, `"prompt_tokens":-4`, 1) + done, "counts -4 tokens"},
		{usageOf4 + done, "held no token"},
		{"", "held no token"},
		{"<html>Sign in</html>", "not a stream of events: <html>Sign in"},
		{`{"error":{"message":"no such model"}}`, "not a stream of events: no such model"},
		{strings.Repeat(token, 1000), "did not end"},
		{strings.Repeat("x", 2*maxLine), "over the limit"},
	} {
		_, err := readAnswer(strings.NewReader(c.body))
		wantError(t, err, c.want)
	}

	_, err := readAnswer(io.MultiReader(strings.NewReader(fourTokens+usageOf4), iotest.ErrReader(io.ErrUnexpectedEOF)))
	wantError(t, err, "cut after 4 chunks: unexpected EOF")
}

func TestLatenciesAreVLLMs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, server := io.Pipe()
		go func() {
			defer server.Close()
			// Four tokens in three chunks. Pings and what follows the last chunk count for nothing.
			for _, step := range []struct {
				wait time.Duration
				text string
			}{{40, ": ping\n\n"}, {60, token}, {10, token}, {50, token}, {500, usageOf4}, {500, done}} {
				time.Sleep(step.wait * time.Millisecond)
				_, _ = io.WriteString(server, step.text)
			}
		}()
		s, err := readAnswer(body)
		if err != nil {
			t.Fatal(err)
		}
		var sum summary
		sum.add(s.answer)
		var r inferencex.Result
		sum.fill(&r, 2*time.Second)
		want := []*inferencex.Latency{{Mean: 100, Median: 100, Std: 0, P99: 100}, {Mean: 20, Median: 20, Std: 0, P99: 20}, {Mean: 30, Median: 30, Std: 20, P99: 49.6}, {Mean: 160, Median: 160, Std: 0, P99: 160}}
		if diff := cmp.Diff(want, []*inferencex.Latency{r.TTFT, r.TPOT, r.ITL, r.E2EL}, nearly); diff != "" {
			t.Errorf("TTFT, TPOT, ITL and E2EL (-want +got):\n%s", diff)
		}
	})
}

func TestLayoutMatchesOnlyAnotherText(t *testing.T) {
	for _, frame := range []string{`{"choices":[{"text":"TEXT"}],"id":"a"}`, `{"choices": [{"delta": {"content": "TEXT"}}]}`} {
		l := layoutOf("data: " + strings.Replace(frame, "TEXT", `a\"b`, 1))
		pieces := rapid.SampledFrom([]string{"x", "é", `\\`, `\"`, `"`, `\`, `"}],"error":[{"a":"`})
		rapid.Check(t, func(t *rapid.T) {
			text := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "pieces"), "")
			// Whether an escape means anything is of no concern: the text is not used.
			want := json.Valid([]byte(`"` + strings.NewReplacer(`\\`, "", `\x`, "", `\é`, "").Replace(text) + `"`))
			if got := l.matches([]byte("data: " + strings.Replace(frame, "TEXT", text, 1))); got != want {
				t.Fatalf("a chunk with the text %s matches: %v", text, got)
			}
		})
	}
}
