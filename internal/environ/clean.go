package environ

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/usage"
)

var (
	// githubTokens and githubCredentials stay out even when pass_env names them.
	githubTokens      = []string{"GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "INPUT_GITHUB*TOKEN", "ACTIONS_*TOKEN"}
	githubCredentials = slices.Concat(githubTokens, []string{
		"INPUT_*-TOKEN", "ACTIONS_*", "GIT_CONFIG_*", "MAGPIE_PRIVATE_KEY_FILE", "MAGPIE_WEBHOOK_SECRET",
	})
	// ambient holds the variables of the CI runner, of Ray and of other tools around a
	// run. Some lead to credentials, and the rest would make runs differ for no reason.
	ambient = []string{
		"CI", "CI_*", "GITHUB_*", "GH_*", "RUNNER_*", "BUILDKITE*", "GITLAB_*", "JENKINS_*",
		"RAY_*", "GIT_*", "SSH_*", "AWS_*", "AZURE_*", "KUBECONFIG", "DOCKER_*", "NETRC",
	}
)

// Clean returns e without credentials or the CI runner's and Ray's own
// variables, except for those that match a pattern in pass.
func (e Env) Clean(pass []string) Env {
	out := e.With(nil)
	isGitHubs := e.githubCredential()
	maps.DeleteFunc(out, func(name, value string) bool {
		return isGitHubs(name) || !glob.AnyName(pass, name) && (isAmbient(name) || isCredential(name, value))
	})
	return out
}

func isAmbient(name string) bool { return glob.AnyName(ambient, strings.ToUpper(name)) }

// githubCredential returns a test for GitHub's credentials, which also finds a copy of
// a token under another name.
func (e Env) githubCredential() func(name string) bool {
	const shortestToken = 20
	var tokens []string
	for name, value := range e {
		if len(value) >= shortestToken && glob.AnyName(githubTokens, strings.ToUpper(name)) {
			tokens = append(tokens, value)
		}
	}
	return func(name string) bool {
		return glob.AnyName(githubCredentials, strings.ToUpper(name)) ||
			slices.ContainsFunc(tokens, func(token string) bool { return strings.Contains(e[name], token) })
	}
}

// Named returns those of e's variables that a config names. A name alone gets what
// [Env.Clean] leaves, and the CI runner's plain values such as $CI. For any other
// the error is a usage error, so that no command runs without it in silence.
func (e Env) Named(names, pass []string) (Env, error) {
	named := Env{}
	isGitHubs := e.githubCredential()
	for _, name := range names {
		value, set := e[name]
		switch {
		case !set:
			continue
		case isGitHubs(name):
			return nil, usage.Errorf("the config names $%s, a credential of GitHub's, which not even pass_env gives to commands: use a token of your own", name)
		case glob.AnyName(pass, name):
		case isCredential(name, value):
			return nil, NeedsPass(name, "looks like a credential")
		case isAmbient(name) && (filepath.IsAbs(value) || strings.Contains(value, "://")):
			return nil, NeedsPass(name, "may lead to a credential")
		}
		named[name] = value
	}
	return named, nil
}

// NeedsPass returns the usage error for a config that names a variable which
// commands do not get. why completes "which".
func NeedsPass(name, why string) error {
	return usage.Errorf("the config names $%s, which %s, so commands do not get it: add it to pass_env on the target branch", name, why)
}

// DescribesMachine reports whether a variable's value is true only where it was set, so
// that a worker elsewhere must not be given it.
func DescribesMachine(name string) bool {
	return IsSearchPath(name) || glob.AnyName([]string{
		"HOME", "USER", "LOGNAME", "SHELL", "PWD", "TMPDIR", "HOSTNAME", "*_VISIBLE_DEVICES", "RAY_*ADDRESS", "MAGPIE_*_DIR",
	}, name)
}
