package app

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/internal/testkit/githubtest"
	"github.com/org/magpie-action/internal/usage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestParseSite(t *testing.T) {
	for api, web := range map[string]string{
		"https://api.github.com":          "https://github.com",
		"https://api.acme.ghe.com/":       "https://acme.ghe.com",
		"https://api.example.com/api/v3/": "https://api.example.com",
	} {
		if site, err := ParseSite(api); err != nil || site.Web != web {
			t.Errorf("%s gives %+v, %v; want %s", api, site, err, web)
		}
	}
}

// The test plays the browser.
func TestSetup(t *testing.T) {
	hub := githubtest.NewEnterprise(t)
	site, err := ParseSite(hub.APIURL)
	must(t, err)
	repo := testkit.NewRepo(t)
	repo.Commit(map[string]string{".gitignore": "*.o"})
	repo.Write(map[string]string{"new.c": "", "new.o": ""})
	o := SetupOptions{Site: site, Name: `"Magpie"`, Organization: "acme", PublicURL: "https://magpie.example.com/", Listen: "127.0.0.1:0", Dir: repo.Dir}
	out, w := io.Pipe()
	go func() { w.CloseWithError(Setup(t.Context(), o, w)) }()
	lines := bufio.NewScanner(out)
	var start string
	for !strings.HasPrefix(start, "http://") && lines.Scan() {
		start = strings.TrimSpace(lines.Text())
	}

	browser := &http.Client{CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if strings.HasSuffix(r.URL.Path, "/installations/new") {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	read := func(resp *http.Response, err error) string {
		must(t, err)
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body)
		return fmt.Sprint(resp.StatusCode, " ", string(text))
	}
	//nolint:bodyclose // read does
	if page := read(browser.Get(start[:strings.LastIndex(start, "/")] + "/created?code=x&state=other")); !strings.HasPrefix(page, "403") {
		t.Errorf("with another state the answer is %s", page)
	}
	form := regexp.MustCompile(`action="(.*?)".*value="(.*?)"`).FindStringSubmatch(read(browser.Get(start)))     //nolint:bodyclose // read does
	read(browser.PostForm(html.UnescapeString(form[1]), url.Values{"manifest": {html.UnescapeString(form[2])}})) //nolint:bodyclose // read does
	for lines.Scan() {
		t.Log(lines.Text())
	}
	must(t, lines.Err())

	const least = "map[checks:write contents:read issues:read merge_queues:read metadata:read pull_requests:write] false map[url:https://magpie.example.com/webhook]"
	if m := hub.Manifest(); fmt.Sprint(m["default_permissions"], m["public"], m["hook_attributes"]) != least {
		t.Errorf("the manifest is %v", m)
	}
	saved := map[string][]byte{}
	for _, name := range []string{EnvFile, KeyFile} {
		saved[name], err = os.ReadFile(filepath.Join(o.Dir, name))
		must(t, err)
		if info, _ := os.Stat(filepath.Join(o.Dir, name)); info.Mode() != 0o600 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
	if env := string(saved[EnvFile]); !strings.Contains(env, "MAGPIE_APP_ID=4242\n") || !strings.Contains(env, "SECRET="+githubtest.WebhookSecret+"\n") {
		t.Errorf("the settings are:\n%s", env)
	}
	if untracked := repo.Git("ls-files", "--others", "--exclude-standard"); untracked != "new.c" {
		t.Errorf("git would add %q, want the user's own source alone", untracked)
	}
	app, err := New(site, githubtest.AppID, saved[KeyFile])
	must(t, err)
	_, err = app.Token(t.Context(), githubtest.Installation)
	must(t, err)
	if err := Setup(t.Context(), o, io.Discard); !usage.Is(err) {
		t.Errorf("a second set-up into the same folder: %v", err)
	}
}
