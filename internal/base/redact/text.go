// Package redact keeps keys, passwords and absolute paths out of the files that rlpipe writes.
// Runs, streams and model cards get shared, and whoever shares one cannot be expected to search it first.
package redact

import (
	"path"
	"regexp"
	"strings"
)

// Hidden stands for what was left out.
const Hidden = "…"

// secretName matches the end of a name such as OPENAI_API_KEY or --token.
const secretName = `(?i:key|token|secret|password|passwd|pwd|auth|credentials?)`

var (
	// The groups of urlPattern are the scheme, the credentials, the host and the rest.
	// Any part but the host may be a secret: a webhook has its key in the path.
	urlPattern = regexp.MustCompile(`\b([a-zA-Z][\w+.-]*://)([^\s/"']*@)?([^\s/?#"',]*)([^\s"',]*)`)
	// The groups of namedSecret are the name with its separator, and the value.
	namedSecret = regexp.MustCompile(
		`(` + secretName + `=|` + secretName + `["']: *|--[\w-]*` + secretName + ` +|\b(?:Bearer|Basic) +)` +
			`("[^"]*"|'[^']*'|[^\s,;"')}]+)`)
	// knownKey matches the keys of OpenAI, Anthropic, Hugging Face and GitHub.
	knownKey = regexp.MustCompile(`\b(?:sk-|hf_|gh[pos]_)[\w-]{20,}`)
	// An absolutePath has at least one folder, so "/think" does not match. Its folders may have spaces.
	absolutePath = regexp.MustCompile(`(^|[\s"'=:,(\[<>])(/[^\s"',:/]+/[^\s"',:]+(?: [^\s"',:=/]+/[^\s"',:]+)*)`)
)

// Text hides what can be recognised in any text: credentials in URLs, values with the name of a
// secret, well-known forms of key, and the folders of absolute paths.
func Text(text string) string {
	text = replaceMatches(urlPattern, text, func(groups []string) string {
		scheme := groups[1]
		host := groups[3]
		rest := groups[4]
		if rest != "" && rest != "/" && strings.TrimSuffix(rest, "/") != "/v1" {
			rest = "/" + Hidden
		}
		return scheme + host + rest
	})
	text = namedSecret.ReplaceAllString(text, "${1}"+Hidden)
	text = knownKey.ReplaceAllString(text, Hidden)
	return replaceMatches(absolutePath, text, func(groups []string) string {
		return groups[1] + Hidden + "/" + path.Base(groups[2])
	})
}

// replaceMatches is like ReplaceAllStringFunc, but gives replace the groups of each match.
func replaceMatches(pattern *regexp.Regexp, text string, replace func(groups []string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		return replace(pattern.FindStringSubmatch(match))
	})
}
