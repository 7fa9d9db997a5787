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

// ScriptsIn returns the words of a command or an expression that look like the names of scripts.
func ScriptsIn(text string) []string { return scriptName.FindAllString(text, -1) }

// Fingerprint describes the contents of a user's scripts, so that a resumed run can detect that a script has changed.
// It skips a name that is not a readable file, since that may be the name of a Python module.
func Fingerprint(sources []string) string {
	var descriptions []string
	for _, source := range slices.Compact(slices.Sorted(slices.Values(sources))) {
		sum, err := hashFile(source)
		if err == nil {
			descriptions = append(descriptions, fmt.Sprintf("%s with the fingerprint %.8x", source, sum))
		}
	}
	return strings.Join(descriptions, " and ")
}

func hashFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil, err
	}
	return hash.Sum(nil), nil
}
