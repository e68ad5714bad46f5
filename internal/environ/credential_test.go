package environ

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// random is made up, and too long to be a setting.
const random = "q7Xk2LmP9vRt4WzN8bYc"

func TestCredentialsAreWithheldAndMasked(t *testing.T) {
	for _, variable := range []string{
		"HF_TOKEN=@", "NPMTOKEN=@", "MYSQL_PWD=@", "PGPASSWORD=@", "DB_PW=@", "API_KEY_2=@", "TOKEN_PROD=@", "AWS_ACCESS_KEY_ID=@",
		"SLACK_WEBHOOK_URL=https://chat.example/@", "NOTIFY=https://hooks.slack.com/services/T0/B0/@", "SENTRY_DSN=@",
		"REPO=https://@" + "\x00host/org/repo", "REPO=git+https://@:x-oauth-basic\x00host/r", "INDEXES=https://a/simple https://me:@\x00b/simple",
		"https_proxy=me:@\x00proxy:3128", "DB=me:@\x00tcp(db:3306)/x", "CACHE=redis://:@\x00cache",
		"STORAGE=AccountName=a;AccountKey=@==;EndpointSuffix=b", "DB=Server=a;Pwd=@", "DB=jdbc:postgresql://a/b?user=c&password=@",
		"BLOB=https://a/b?sv=2024&sig=@", `SETTINGS={"client_secret": "@"}`, "EXTRA_ARGS=--api-key @ --port 1", "HEADER=Authorization: Bearer @",
		"DEPLOY=-----BEGIN PRIVATE KEY-----\n@\n-----END PRIVATE KEY-----", "MINE=ghp_@",
		"SSHPASS=@", "MAILPWD=@", "SIGNINGKEY=@", "NPMAUTH=@", "NEXUS_PSW=@", "DEPLOY_KEYS=@", "HEC_TOKENS=a,@", "BW_SESSION=@", "OP_SESSION_me=@",
		"OTEL_EXPORTER_OTLP_HEADERS=x-team=@", "CURL_OPTS=-s -u me:@",
	} {
		env := Parse([]string{strings.NewReplacer("@", random, "\x00", "@").Replace(variable)})
		if left := env.Clean(nil); len(left) > 0 {
			t.Errorf("%v is not withheld", left)
		}
		if secrets := env.Secrets(nil); !strings.Contains(strings.Join(secrets, " "), random) {
			t.Errorf("%v has the secrets %q", env, secrets)
		}
	}
}

func TestSettingsAreNeitherWithheldNorMasked(t *testing.T) {
	env := Parse([]string{
		"TOKEN_BUDGET=4096", "KEY_DIM=64,128", "KEY_DTYPE=float16", "INPUT_SIZE=4096x4096x4096", "INPUT_MODE=fast", "EOS_TOKEN=2",
		"EOS_TOKEN_ID=128001", "PASS_COUNT=3", "HF_HUB_DISABLE_IMPLICIT_TOKEN=true", "PWD=/home/me", "OLDPWD=/home", "BUILD=production",
		"CFLAGS=-O3 -march=native -DKEY=3 -DSECRET_SIZE=192", "MODEL=meta-llama/Llama-3.1-8B-Instruct", "REGION=us-east-1",
		"MAX_TOKENS=100000", "NUM_KEYS=1000,100000,10000000", "SESSION_COUNT=40", "DESKTOP_SESSION=gnome", "BYPASS=cache", "EOS_TOKEN=128001",
		"TOKENIZERS_PARALLELISM=false", "DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus", "HEADERS=/usr/include/a.h", "FLAGS=-u main -O3",
		"ARCHS=gfx90a;gfx942", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True", "REMOTE=ssh://git@host/org/repo",
		"DB=postgres://me@localhost/db", "IMAGE=ubuntu:24.04@sha256:0af3", "PIP_INDEX_URL=https://pypi-mirror.internal.example/simple",
	})
	if diff := cmp.Diff(env, env.Clean(nil)); diff != "" {
		t.Error(diff)
	}
	if secrets := env.Secrets([]string{"*"}); len(secrets) > 0 {
		t.Errorf("these would be masked: %q", secrets)
	}
}

func TestWhatIsMasked(t *testing.T) {
	env := Env{
		"LICENCE": "swordfish-9981", "UNPASSED": random, "DB_PASSWORD": "hunter2",
		"OPENAI_API_KEY": "EMPTY", "TEST_PASSWORD": "passed", "HF_TOKEN": "${SERVICE_TOKEN}", "KEY_FILE": filepath.Join(t.TempDir(), "key"),
	}
	got := slices.Sorted(slices.Values(env.Secrets([]string{"LICENCE"})))
	if want := []string{"hunter2", "swordfish-9981"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACopyOfGitHubsTokenNeverPasses(t *testing.T) {
	env := Env{"GITHUB_TOKEN": random, "DEPS": "https://x:" + random + "@host"}
	if left := env.Clean([]string{"*"}); len(left) > 0 {
		t.Errorf("%v passed", left)
	}
}

func TestLoginsAreLeftOutOfWhatIsShared(t *testing.T) {
	home := t.TempDir()
	for name, text := range map[string]string{
		".cache/huggingface/token":         random + "1\n",
		".cache/huggingface/stored_tokens": "[mine]\nhf_token = " + random + "2\n",
		".cache/huggingface/gguf/m":        "weights",
		".cargo/credentials.toml":          "[registry]\ntoken = \"" + random + "3\"\n",
		".cargo/config.toml":               "[registry]\ntoken = \"" + random + "4\"\n[net]\nretry = 9\n",
		".config/pip/pip.conf":             "[global]\nindex-url = https://me:" + random + "5@index/simple\n",
		".config/go/env":                   "GOPROXY=https://" + random + "6@proxy,direct\n",
	} {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	shared := Env{"HOME": home}.Isolate(nil)
	if got := slices.Compact(slices.Sorted(slices.Values(shared.StoredSecrets()))); len(got) != 6 {
		t.Errorf("the stored secrets are %q", got)
	}

	dir := t.TempDir()
	first, _ := shared.WithoutLogins(nil, dir)
	env, err := shared.WithoutLogins(nil, dir)
	if diff := cmp.Diff(first, env); err != nil || diff != "" {
		t.Fatal("a second run: ", err, diff)
	}
	for path, want := range map[string]string{
		"$HF_HOME/token": "", "$HF_HOME/stored_tokens": "", "$HF_HOME/gguf/m": "weights", "$CARGO_HOME/credentials.toml": "",
		"$CARGO_HOME/config.toml": "[registry]\ntoken = \"\"\n[net]\nretry = 9\n",
		"$PIP_CONFIG_FILE":        "[global]\nindex-url = https://index/simple\n",
		"$GOENV":                  "GOPROXY=https://proxy,direct\n",
	} {
		if got, _ := os.ReadFile(env.Expand(path)); string(got) != want {
			t.Errorf("%s holds %q, want %q", path, got, want)
		}
	}
	if err := os.Mkdir(env.Expand("$HF_HOME/hub/new"), 0o755); err != nil {
		t.Error(err)
	} else if _, err := os.Stat(shared.Expand("$HF_HOME/hub/new")); err != nil {
		t.Errorf("a download is not shared: %v", err)
	}

	asked, err := shared.WithoutLogins([]string{"HF_TOKEN", "CARGO_REGISTRY_TOKEN", "PIP_CONFIG_FILE", "GOENV"}, dir)
	if diff := cmp.Diff(shared, asked); err != nil || diff != "" {
		t.Error("with pass_env: ", err, diff)
	}
}
