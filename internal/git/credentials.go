package git

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// credentialName matches the paths, in lower case, at which tools keep credentials.
var credentialName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|/)(` + strings.Join([]string{
		`[^/]*\.env|\.env[._-][^/]*|\.envrc|\.dev\.vars`,
		`[^/]*\.(pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|keytab|ovpn|tfvars|tfstate|tfstate\.backup)`,
		`id_(rsa|dsa|ecdsa|ed25519)(_sk)?`,
		`[._]netrc|\.(npmrc|pypirc|pgpass|my\.cnf|htpasswd|git-credentials|s3cfg|boto|vault-token)|kubeconfig|kaggle\.json`,
		`\.?(credentials|secrets|token)(\.(json|toml|ya?ml|ini|txt))?`,
		`\.(ssh|aws|azure|gnupg|kube|config/gcloud|config/gh)/.*|\.docker/config\.json`,
	}, "|") + `)$`)
})

// templates holds the extensions of a file that shows how to write a credential.
var templates = []string{".example", ".sample", ".template", ".dist"}

// credentialText matches a private key, in a PEM block or within JSON, and a file
// that is one access token.
var credentialText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`PRIVATE KEY( BLOCK)?-----(\r?\n|\\n)|\A\s*(gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[abp]-)[\w-]{20,}\s*\z`)
})

// maxCredential is the size past which a file's content is not looked at. It is
// several times that of the longest key.
const maxCredential = 64 << 10

// isCredential reports whether the file at name, within the folder root, seems to
// hold a secret.
func isCredential(root, name string) bool {
	if lower := strings.ToLower(name); credentialName().MatchString(lower) && !slices.Contains(templates, path.Ext(lower)) {
		return true
	}
	file := filepath.Join(root, name)
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxCredential {
		return false
	}
	text, _ := os.ReadFile(file) // git add reports a file that cannot be read
	return credentialText().Match(text)
}
