package environ

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/org/magpie-action/internal/glob"
)

// lazyRegexp puts off compiling, which every start of the program would pay for.
func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// secretWords are the nouns for a credential. They count only as whole words of a
// name, so that TOKENIZERS_PARALLELISM and MAX_TOKENS are none.
var secretWords = []string{
	"TOKEN", "KEY", "PAT", "PASS", "PW", "PWD", "PSW", "AUTH", "AUTHORIZATION", "BEARER", "CREDENTIAL", "CREDENTIALS", "CREDS",
	"JWT", "COOKIE", "DSN", "SAS",
}

// doubtfulNames are names that a credential may have, and so may a setting, such as
// BYPASS, MAX_TOKENS or SESSION_COUNT.
var doubtfulNames = []string{"*PASS", "*PWD", "*KEY", "*AUTH", "*KEYS", "*TOKENS", "*SESSION", "OP_SESSION_*", "*HEADERS"}

// secretNames are names of credentials that do not end in one of secretWords.
var secretNames = []string{
	"*TOKEN", "*SECRET*", "*PASSWORD*", "*PASSWD*", "*PASSPHRASE*", "*PASSFILE", "*WEBHOOK*", "*CONNECTION*STRING*", "*CONN*STR",
	"*APIKEY*", "*API_KEY*", "*ACCESSKEY*", "*ACCESS_KEY*", "*ACCOUNTKEY*", "*PRIVATEKEY*", "*PRIVATE_KEY*",
	"*API_TOKEN*", "*ACCESS_TOKEN*", "*AUTH_TOKEN*", "RAY_JOB_HEADERS", "*RAY_*ADDRESS",
}

// isCredential reports whether a variable is a credential, holds one, or says where
// one is kept.
func isCredential(name, value string) bool {
	return namesSecret(name, value) || len(secretsWithin(value)) > 0
}

// namesSecret goes by the last word of a name, which in English says what a thing is:
// HF_TOKEN is a token, and TOKEN_BUDGET a budget. With the noun elsewhere, as in
// TOKEN_PROD or KEY_FILE, the value decides.
func namesSecret(name, value string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return r == '_' || r == '-' || r == '.' })
	isNoun := func(word string) bool { return slices.Contains(secretWords, word) }
	switch {
	case len(words) == 0 || name == "PWD" || isTrivial(value) || words[len(words)-1] == "TOKEN" && isTokenID(value):
		return false
	case isNoun(words[len(words)-1]) || glob.AnyName(secretNames, strings.Join(words, "_")):
		return true
	}
	return slices.ContainsFunc(words, isNoun) && (filepath.IsAbs(value) || !IsSetting(value)) ||
		glob.AnyName(doubtfulNames, strings.Join(words, "_")) && !filepath.IsAbs(value) && hasRandomRun(value)
}

// isTrivial reports whether a value is a switch or a small number, as in EOS_TOKEN=2.
func isTrivial(value string) bool {
	return len(value) <= 3 && strings.Trim(value, "0123456789.-") == "" ||
		slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(value))
}

// isTokenID reports whether a value is a place in a model's vocabulary, as in EOS_TOKEN=128001.
func isTokenID(value string) bool { return len(value) <= 6 && strings.Trim(value, "0123456789") == "" }

// isRandom reports whether a run of letters and digits is as long as those in generated secrets.
func isRandom(run string) bool {
	return len(run) >= longRun || len(run) >= longWord && strings.ContainsAny(run, "0123456789")
}

const longWord, longRun = 12, 16

func runsOf(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return !isAlphanumeric(r) })
}

func hasRandomRun(value string) bool { return slices.ContainsFunc(runsOf(value), isRandom) }

// IsSetting reports whether a value is plainly no secret, whatever its name: a word,
// some numbers, a path, a model's id, a compiler's flags.
func IsSetting(value string) bool {
	switch {
	case len(secretsWithin(value)) > 0:
		return false
	case len(value) < longWord, filepath.IsAbs(value):
		return true
	}
	runs := runsOf(value)
	if strings.Trim(strings.Join(runs, ""), "0123456789x") == "" { // sizes, such as 4096x4096x4096
		return !slices.ContainsFunc(strings.Split(strings.Join(runs, "x"), "x"), isRandom)
	}
	return strings.ContainsAny(value, "/ ,;:") && !hasRandomRun(value)
}

func isAlphanumeric(r rune) bool { return '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z' }

var (
	// login matches what comes before the host of a URL, or of a proxy or database
	// that is written without a scheme.
	login = lazyRegexp(`([\w+]*)://([^\s/"']+)@|^([\w.-]+:[^\s/]+)@(?:[\w-]+\.[\w.-]+|[\w-]+:\d+|tcp\(.*)(?:[:/].*)?$`)
	// assignment matches a part of a connection string, a query, a file of settings
	// or a command line, whose name says that it is secret.
	assignment = lazyRegexp(`(?i)(password|passwd|pwd|secret|token|key|sig|signature)["']?[ \t]*[=:][ \t]*["']?([^\s;&,"']+)` +
		`|--[\w-]*(password|secret|token|key) +["']?([^\s"']+)`)
	// shape matches the secrets that say what they are.
	shape = lazyRegexp(`\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|nvapi-|pypi-AgE|sk-proj-|sk-ant-|AKIA|AIza|eyJ)[\w.-]{16,}` +
		`|\b(?:hf_|npm_|sk-)[A-Za-z0-9]{30,}` +
		`|(?:\b(?:Bearer|Basic) |(?:^| )(?:-u|--user) [\w.@-]+:)([\w+/=.~-]{12,})|PRIVATE KEY-----([^-]+)|(?:hooks\.slack\.com|webhook\.office\.com|/api/webhooks)/(\S+)`)
)

// secretsWithin returns the secrets that a text shows by its form.
func secretsWithin(text string) (secrets []string) {
	if strings.Contains(text, "@") {
		for _, m := range login().FindAllStringSubmatch(text, -1) {
			secrets = append(secrets, secretsOfLogin(m[1], m[2]+m[3])...)
		}
	}
	// Most values, and all the long lists of folders, hold none of the other forms.
	if len(text) < 8 || filepath.IsAbs(text) && !strings.ContainsAny(text, "= ") {
		return secrets
	}
	for _, m := range assignment().FindAllStringSubmatch(text, -1) {
		noun := strings.ToLower(m[1] + m[3])
		value := m[2] + m[4]
		if isPassword := noun[0] == 'p'; isPassword && !isTrivial(value) && !filepath.IsAbs(value) || !IsSetting(value) {
			secrets = append(secrets, value)
		}
	}
	for _, m := range shape().FindAllStringSubmatch(text, -1) {
		if part := m[1] + m[2] + m[3]; part != "" {
			m[0] = part
		}
		secrets = append(secrets, m[0])
	}
	return secrets
}

// secretsOfLogin reads USER:PASSWORD, or a token alone. Only the web takes a token for
// a user's name, so ssh://git@host has none.
func secretsOfLogin(scheme, userinfo string) (secrets []string) {
	user, password, _ := strings.Cut(userinfo, ":")
	if password != "" {
		secrets = append(secrets, password)
	}
	if password == "" && strings.Contains(scheme, "http") || !IsSetting(user) {
		secrets = append(secrets, user)
	}
	return secrets
}

// Secrets returns the values that must not be shown: those of e's credentials, and
// of the variables that match a pattern in pass unless they are plainly settings.
func (e Env) Secrets(pass []string) (secrets []string) {
	for name, value := range e {
		within := secretsWithin(value)
		secrets = append(secrets, within...)
		if namesSecret(name, value) || len(within) == 0 && glob.AnyName(pass, name) && !IsSetting(value) {
			_, afterScheme, isURL := strings.Cut(value, "://")
			if isURL && !strings.ContainsAny(value, " \n") {
				value = afterScheme
			}
			secrets = append(secrets, strings.TrimSpace(value))
		}
	}
	return slices.DeleteFunc(secrets, isOrdinaryText)
}

// isOrdinaryText reports whether masking a value would garble logs that never held
// it. So it would for a short word, the path of a key file, or an unexpanded $NAME.
func isOrdinaryText(value string) bool {
	if filepath.IsAbs(value) {
		_, err := os.Stat(filepath.Dir(value))
		return err == nil && filepath.Dir(value) != "/"
	}
	isWord := strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") == ""
	return len(value) < 6 || len(value) < 8 && isWord || reference().FindString(value) == value
}
