package environ

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/org/magpie-action/internal/glob"
)

// A loginStore is a file or folder that [Env.Isolate] shares with commands, and in
// which a tool also keeps its login.
type loginStore struct {
	variable string
	// credential is the name by which pass_env asks for the login.
	credential string
	// tokens lists the files that are nothing but logins, and settings those that may
	// have one among other things. An empty name stands for the variable's own path.
	tokens, settings []string
	// caches lists the folders that downloads go to, which may not exist yet.
	caches []string
}

var loginStores = []loginStore{
	{variable: "HF_HOME", credential: "HF_TOKEN", tokens: []string{"token", "stored_tokens"}, caches: []string{"hub"}},
	{
		variable: "CARGO_HOME", credential: "CARGO_REGISTRY_TOKEN", caches: []string{"registry", "git"},
		tokens: []string{"credentials", "credentials.toml"}, settings: []string{"config", "config.toml"},
	},
	{variable: "PIP_CONFIG_FILE", credential: "PIP_CONFIG_FILE", settings: []string{""}},
	{variable: "GOENV", credential: "GOENV", settings: []string{""}},
}

// StoredSecrets returns the logins in the files that e's variables lead to.
func (e Env) StoredSecrets() (secrets []string) {
	for _, store := range loginStores {
		for _, name := range slices.Concat(store.tokens, store.settings) {
			text := readLogin(e[store.variable], name)
			if secrets = append(secrets, secretsWithin(text)...); len(strings.Fields(text)) == 1 && slices.Contains(store.tokens, name) {
				secrets = append(secrets, strings.TrimSpace(text))
			}
		}
	}
	return slices.DeleteFunc(secrets, isOrdinaryText)
}

// readLogin returns "" for a file that cannot be read, since no command can read it either.
func readLogin(path, name string) string {
	if info, err := os.Stat(filepath.Join(path, name)); path == "" || err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(path, name))
	return string(text)
}

// WithoutLogins returns e with each variable that leads to a stored login pointed at a
// stand-in under dir, which shares all else. A pattern in pass may ask for the login.
// A stand-in keeps its path from run to run, so that builds can be reused.
func (e Env) WithoutLogins(pass []string, dir string) (Env, error) {
	out := e.With(nil)
	for _, store := range loginStores {
		path := e[store.variable]
		if glob.AnyName(pass, store.credential) || !store.holdsLogin(path) {
			continue
		}
		digest := sha256.Sum256([]byte(path))
		standIn := filepath.Join(dir, fmt.Sprintf("%s-%x", strings.ToLower(store.variable), digest[:6]))
		if err := store.makeStandIn(path, standIn); err != nil {
			return nil, fmt.Errorf("sharing %s without its login: %w", store.variable, err)
		}
		out[store.variable] = standIn
	}
	return out, nil
}

func (s loginStore) holdsLogin(path string) bool {
	return slices.ContainsFunc(s.tokens, func(name string) bool { return readLogin(path, name) != "" }) ||
		slices.ContainsFunc(s.settings, func(name string) bool { return len(secretsWithin(readLogin(path, name))) > 0 })
}

// makeStandIn may run while other workers use the same stand-in.
func (s loginStore) makeStandIn(path, standIn string) (err error) {
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	for _, name := range s.caches {
		_ = os.Mkdir(filepath.Join(path, name), 0o777) // or else downloads go to the stand-in
	}
	names := []string{""}
	if !slices.Contains(s.settings, "") {
		if names, err = fs.Glob(os.DirFS(path), "*"); err != nil {
			return err
		}
	}
	for _, name := range names {
		to := filepath.Join(standIn, name)
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return err
		}
		switch {
		case slices.Contains(s.tokens, name):
			err = os.RemoveAll(to) // a command may have logged in here
		case slices.Contains(s.settings, name):
			err = renameio.WriteFile(to, []byte(withoutSecrets(readLogin(path, name))), 0o600, renameio.WithTempDir(filepath.Dir(to)))
		default:
			err = os.Symlink(filepath.Join(path, name), to)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// withoutSecrets keeps the address of a private index. Without it, the tool would turn
// to the public one, where anybody may have taken a package's name.
func withoutSecrets(text string) string {
	text = login().ReplaceAllStringFunc(text, func(match string) string {
		if scheme, _, ok := strings.Cut(match, "://"); ok && len(secretsWithin(match)) > 0 {
			return scheme + "://"
		}
		return match
	})
	for _, secret := range secretsWithin(text) {
		text = strings.ReplaceAll(text, secret, "")
	}
	return text
}
