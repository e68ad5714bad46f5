package forge

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/org/magpie-action/internal/testkit/githubtest"
)

func TestRateLimitsAreWaitedOut(t *testing.T) {
	date := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC) // far from our own clock
	spent := map[string]string{
		"Date": date.Format(http.TimeFormat), "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": strconv.FormatInt(date.Unix()+20, 10),
	}
	inAnHour := map[string]string{"X-RateLimit-Remaining": "900", "X-RateLimit-Reset": strconv.FormatInt(time.Now().Unix()+3600, 10)}
	for name, tt := range map[string]struct {
		fault   githubtest.Fault
		seconds []time.Duration
	}{
		"429 with Retry-After": {githubtest.Fault{Status: 429, Header: map[string]string{"Retry-After": "7"}}, []time.Duration{7, 7}},
		"403 with Retry-After": {githubtest.Fault{Status: 403, Header: map[string]string{"Retry-After": "7"}}, []time.Duration{7, 7}},
		"quota spent":          {githubtest.Fault{Status: 403, Header: spent}, []time.Duration{21, 21}},
		"bare 429":             {githubtest.Fault{Status: 429}, []time.Duration{60, 120}},
		"secondary limit":      {githubtest.Fault{Status: 403, Header: inAnHour, Message: "You have exceeded a secondary rate limit"}, []time.Duration{60, 120}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			tt.fault.Call, tt.fault.Times = "POST .*/comments", 2
			f.server.Inject(tt.fault)
			must(t, f.Comment(t.Context(), f.subject, "report"))
			for i := range tt.seconds {
				tt.seconds[i] *= f.second
			}
			if diff := cmp.Diff(tt.seconds, f.waits); diff != "" {
				t.Errorf("waits (-want +got):\n%s", diff)
			}
			f.wantComments(t, "report")
		})
	}
}

func TestRetriesEnd(t *testing.T) {
	for name, tt := range map[string]struct {
		fault githubtest.Fault
		calls int
		want  string
	}{
		"server stays down":    {githubtest.Fault{Status: 502}, maxTries, "502 Bad Gateway"},
		"limit lifts too late": {githubtest.Fault{Status: 429, Header: map[string]string{"Retry-After": "999999"}}, 1, "rate limit"},
		"no permission":        {githubtest.Fault{Status: 403, Message: "Resource not accessible by integration"}, 1, "not accessible"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.server.Inject(tt.fault)
			_, err := f.Pull(t.Context(), 1)
			if err == nil || !strings.Contains(err.Error(), tt.want) || Forbidden(err) != (name == "no permission") {
				t.Errorf("got %v, want an error with %q", err, tt.want)
			}
			if calls := f.server.Calls(); len(calls) != tt.calls {
				t.Errorf("made %d calls, want %d", len(calls), tt.calls)
			}
		})
	}
}

func TestTokenDoesNotFollowRedirects(t *testing.T) {
	f := newFixture(t)
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other host was called") }))
	defer other.Close()
	f.server.Inject(githubtest.Fault{Status: 307, Header: map[string]string{"Location": other.URL}})
	if _, err := f.Pull(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "refusing a redirect") {
		t.Errorf("got %v", err)
	}
}
