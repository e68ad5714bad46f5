// Package inferencex holds the result file of one load on an LLM server, in the
// form that InferenceX's client saves. Magpie's load generator writes the same.
package inferencex

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/internal/plain"
)

// A Result is what one run measured. Its JSON is InferenceX's result file: one
// flat object, without the figures that could not be measured.
type Result struct {
	Date           string  `json:"date"`
	Backend        string  `json:"backend"` // openai or openai-chat, as vLLM's client names the endpoints
	Model          string  `json:"model_id"`
	Tokenizer      string  `json:"tokenizer_id"` // the model, for the server counts the tokens
	BestOf         int     `json:"best_of"`
	Prompts        int     `json:"num_prompts"`
	Rate           Rate    `json:"request_rate"`
	Burstiness     float64 `json:"burstiness"`
	MaxConcurrency *int    `json:"max_concurrency"` // nil is no limit

	Duration  float64 `json:"duration,omitzero"` // seconds; 0 if warm-up failed
	Completed int     `json:"completed"`
	Failed    int     `json:"failed"`               // all the others
	Unsent    int     `json:"unsent,omitzero"`      // those of Failed that the run gave up before sending
	Error     string  `json:"first_error,omitzero"` // one line, safe to show

	// The rest is of completed requests alone. Throughputs are for each second,
	// and 0 when none completed.
	TotalInputTokens     int     `json:"total_input_tokens"`
	TotalOutputTokens    int     `json:"total_output_tokens"`
	RequestThroughput    float64 `json:"request_throughput,omitzero"`
	OutputThroughput     float64 `json:"output_throughput,omitzero"`
	TotalTokenThroughput float64 `json:"total_token_throughput,omitzero"`
	// Goodput is always nil. The colon is part of InferenceX's key.
	Goodput *float64 `json:"request_goodput:"`

	// A latency is nil when there was nothing to measure: TPOT needs an answer
	// of two tokens, and ITL one of two chunks.
	TTFT, TPOT, ITL, E2EL *Latency `json:"-"`
}

// A Latency sums up a set of times, in milliseconds.
type Latency struct {
	Mean, Median, Std, P99 float64
}

// Fault returns nil if every request completed with all its tokens, and
// otherwise the cause in one line.
func (r *Result) Fault() error {
	// InferenceX's client does not save how many failed, nor why.
	failed, cause := max(r.Failed, r.Prompts-r.Completed), cmp.Or(r.Error, "no cause was recorded")
	all := r.Completed + failed
	switch {
	case all <= 0:
		return errors.New("no request completed")
	case failed == 0:
		return nil
	case r.Unsent == all:
		return fmt.Errorf("none of %d requests was sent: %s", all, cause)
	case r.Unsent > 0:
		return fmt.Errorf("%d of %d requests failed, and %d more were not sent: %s", failed-r.Unsent, all, r.Unsent, cause)
	}
	return fmt.Errorf("%d of %d requests failed: %s", failed, all, cause)
}

// bareResult is a Result without its JSON methods.
type bareResult Result

type (
	namedLatency struct {
		name  string
		field **Latency
	}
	statistic struct {
		key   string
		value *float64
	}
)

func (r *Result) latencies() []namedLatency {
	return []namedLatency{{"ttft", &r.TTFT}, {"tpot", &r.TPOT}, {"itl", &r.ITL}, {"e2el", &r.E2EL}}
}

func (l *Latency) statistics(name string) []statistic {
	end := "_" + name + "_ms"
	return []statistic{{"mean" + end, &l.Mean}, {"median" + end, &l.Median}, {"std" + end, &l.Std}, {"p99" + end, &l.P99}}
}

// MarshalJSON spreads each latency over keys such as mean_ttft_ms.
func (r Result) MarshalJSON() ([]byte, error) {
	out, err := json.Marshal(bareResult(r))
	if err != nil {
		return nil, err
	}
	out = out[:len(out)-1]
	for _, l := range r.latencies() {
		if *l.field == nil {
			continue
		}
		for _, s := range (*l.field).statistics(l.name) {
			out = strconv.AppendFloat(fmt.Appendf(out, ",%q:", s.key), *s.value, 'f', -1, 64)
		}
	}
	return append(out, '}'), nil
}

// UnmarshalJSON also reads what InferenceX's and vLLM's clients save. A latency
// that lacks any of its four keys is nil.
func (r *Result) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*bareResult)(r)); err != nil {
		return err
	}
	r.Error = plain.Line(r.Error)
	for _, l := range r.latencies() {
		*l.field = new(Latency)
		for _, s := range (*l.field).statistics(l.name) {
			value := gjson.GetBytes(data, s.key)
			if *s.value = value.Num; value.Type != gjson.Number {
				*l.field = nil
			}
		}
	}
	return nil
}

// A Rate is requests a second. Zero is all at once, which is "inf" in JSON.
type Rate float64

// MarshalJSON implements [json.Marshaler].
func (r Rate) MarshalJSON() ([]byte, error) {
	if r == 0 || math.IsInf(float64(r), 1) {
		return []byte(`"inf"`), nil
	}
	return json.Marshal(float64(r))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *Rate) UnmarshalJSON(data []byte) error {
	if string(data) == `"inf"` {
		*r = 0
		return nil
	}
	return json.Unmarshal(data, (*float64)(r))
}
