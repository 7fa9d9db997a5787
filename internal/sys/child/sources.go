package child

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

var scriptName = regexp.MustCompile(`[\w./-]+\.(?:py|sh|js|ts|rb|pl|lua|jl|R|awk|jq)\b`)

// ScriptsIn guesses at the files that a command or an expression depends on.
func ScriptsIn(text string) []string { return scriptName.FindAllString(text, -1) }

// Fingerprint sums up files, so that a run can tell when they change.
func Fingerprint(sources []string) string {
	var sums []string
	for _, source := range slices.Compact(slices.Sorted(slices.Values(sources))) {
		// A source that is no file may be a module, so it is for Python to refuse.
		if file, err := os.Open(source); err == nil {
			hash := sha256.New()
			if _, err := io.Copy(hash, file); err == nil {
				sums = append(sums, fmt.Sprintf("%s with the fingerprint %.8x", source, hash.Sum(nil)))
			}
			file.Close()
		}
	}
	return strings.Join(sums, " and ")
}
