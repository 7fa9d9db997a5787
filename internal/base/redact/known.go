package redact

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var secretVariable = regexp.MustCompile(`(?i)^\w*(?:KEY|TOKEN|SECRET|PASS|PASSWD|PASSWORD)(?:_\w+)?=(.+)`)

var knownSecrets = sync.OnceValue(func() *strings.Replacer { return replacerOf(os.Args[1:], os.Environ()) })

// Known hides the secrets that this process was given, in its arguments or its environment,
// wherever a text repeats them. It changes nothing else, so it suits messages.
func Known(text string) string { return knownSecrets().Replace(text) }

// Failure cleans the error message of a user's program, before it is stored in a row.
func Failure(message string) string { return Text(Known(message)) }

func replacerOf(args, environment []string) *strings.Replacer {
	var secrets []string
	for _, groups := range urlPattern.FindAllStringSubmatch(strings.Join(args, "\n"), -1) {
		user, password, hasPassword := strings.Cut(strings.TrimSuffix(groups[2], "@"), ":")
		if !hasPassword && looksRandom(user) { // a token in the user's place
			password = user
		}
		if len(password) >= 4 {
			secrets = append(secrets, password)
		}
	}
	var candidates []string
	for _, arg := range args {
		for _, groups := range namedSecret.FindAllStringSubmatch(arg, -1) {
			candidates = append(candidates, strings.Trim(groups[2], `"'`))
		}
	}
	for _, command := range commandsIn(args) {
		candidates = append(candidates, hiddenWords(command)...)
	}
	for _, variable := range environment {
		groups := secretVariable.FindStringSubmatch(variable)
		if groups != nil {
			candidates = append(candidates, groups[1])
		}
	}
	for _, candidate := range candidates {
		if looksRandom(candidate) {
			secrets = append(secrets, candidate)
		}
	}

	// Longest first, as one may start with another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, Hidden)
	}
	return strings.NewReplacer(pairs...)
}

// commandsIn returns the shell commands among a stage's arguments.
func commandsIn(args []string) (commands []string) {
	for i, arg := range args {
		flag, value, isJoined := strings.Cut(arg, "=")
		switch {
		case isJoined && (flag == "--exec" || flag == "--eval"):
			commands = append(commands, value)
		case i > 0 && (args[i-1] == "--exec" || args[i-1] == "--eval"):
			commands = append(commands, arg)
		}
		for _, groups := range execPart.FindAllStringSubmatch(arg, -1) {
			commands = append(commands, groups[1]+groups[2]+groups[3])
		}
	}
	return commands
}

var (
	wordPart = regexp.MustCompile(`[^\s"'=:@,]+`)
	// Unlike a variable's value, a word of a command is mostly no secret, so it must mix letters and digits.
	letterAndDigit = regexp.MustCompile(`\pL.*\d|\d.*\pL`)
)

// hiddenWords returns the parts of a command that its outline leaves out and that may be keys.
func hiddenWords(command string) (words []string) {
	outline := Command(command)
	for _, part := range wordPart.FindAllString(command, -1) {
		if !strings.Contains(outline, part) && letterAndDigit.MatchString(part) && !strings.ContainsAny(part, "(){}[]$") {
			words = append(words, part)
		}
	}
	return words
}

// looksRandom spares ordinary values, as in key=answer, which a message may well have for another reason.
func looksRandom(value string) bool {
	const digits = "0123456789"
	if strings.HasPrefix(value, "/") { // the file that holds a key
		return false
	}
	mixed := strings.ContainsAny(value, digits) && strings.Trim(value, digits) != ""
	return len(value) >= 12 || len(value) >= 6 && mixed
}
