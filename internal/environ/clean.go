package environ

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/glob"
)

var (
	// githubCredentials stay out even when pass_env names them.
	githubCredentials = []string{
		"GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN",
		"INPUT_*TOKEN", "ACTIONS_*", "GIT_CONFIG_*",
		"MAGPIE_PRIVATE_KEY_FILE", "MAGPIE_WEBHOOK_SECRET",
	}
	// private holds the CI runner's and Ray's own variables, and those that
	// point at credentials.
	private = []string{
		"CI", "CI_*", "GITHUB_*", "GH_*", "RUNNER_*", "INPUT_*", "BUILDKITE*", "GITLAB_*", "JENKINS_*",
		"RAY_*", "GIT_*", "SSH_*", "AWS_*", "AZURE_*", "KUBECONFIG", "DOCKER_*", "NETRC",
		"*TOKEN", "*SECRET*", "*PASSWORD*", "*PASSWD*", "*APIKEY*",
	}
	// secretWords mark a credential when one is a whole word of a name, so
	// that TOKENIZERS_PARALLELISM and MAX_TOKENS are kept.
	secretWords = []string{"TOKEN", "KEY", "PAT", "PASS", "PASSPHRASE", "AUTH", "CREDENTIAL", "CREDENTIALS", "JWT", "COOKIE"}
)

// Clean returns e without credentials or the CI runner's and Ray's own
// variables, except for those that match a pattern in pass.
func (e Env) Clean(pass []string) Env {
	out := e.With(nil)
	maps.DeleteFunc(out, func(name, value string) bool {
		upper := strings.ToUpper(name)
		if glob.AnyName(githubCredentials, upper) {
			return true
		}
		return !glob.AnyName(pass, name) && (glob.AnyName(private, upper) || hasSecretWord(upper) || holdsLogin(value))
	})
	return out
}

func hasSecretWord(name string) bool {
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '_' || r == '-' })
	return slices.ContainsFunc(words, func(w string) bool { return slices.Contains(secretWords, w) })
}

// holdsLogin reports whether value holds a URL with a password.
func holdsLogin(value string) bool {
	if !strings.Contains(value, "://") {
		return false
	}
	for _, word := range strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" ,|", r) }) {
		if u, err := url.Parse(word); err == nil {
			if _, ok := u.User.Password(); ok {
				return true
			}
		}
	}
	return false
}
