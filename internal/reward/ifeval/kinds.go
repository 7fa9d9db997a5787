package ifeval

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// kinds holds, for each kind of instruction, the function that builds its check from its arguments.
// The kinds and the arguments are spelled as in the data set, even section_spliter.
var kinds = map[string]func(*arguments) check{
	"change_case:capital_word_frequency":            capitalWordFrequency,
	"change_case:english_capital":                   withoutArguments(isEnglishCapitals),
	"change_case:english_lowercase":                 withoutArguments(isEnglishLowercase),
	"combination:repeat_prompt":                     repeatPrompt,
	"combination:two_responses":                     withoutArguments(hasTwoResponses),
	"detectable_content:number_placeholders":        numberPlaceholders,
	"detectable_content:postscript":                 postscript,
	"detectable_format:constrained_response":        withoutArguments(constrainedResponse.MatchString),
	"detectable_format:json_format":                 withoutArguments(isJSON),
	"detectable_format:multiple_sections":           multipleSections,
	"detectable_format:number_bullet_lists":         numberBullets,
	"detectable_format:number_highlighted_sections": numberHighlights,
	"detectable_format:title":                       withoutArguments(hasTitle),
	"keywords:existence":                            keywordsExist,
	"keywords:forbidden_words":                      forbiddenWords,
	"keywords:frequency":                            keywordFrequency,
	"keywords:letter_frequency":                     letterFrequency,
	"language:response_language":                    responseLanguage,
	"length_constraints:nth_paragraph_first_word":   nthParagraphFirstWord,
	"length_constraints:number_paragraphs":          numberParagraphs,
	"length_constraints:number_sentences":           numberSentences,
	"length_constraints:number_words":               numberWords,
	"punctuation:no_comma":                          withoutArguments(hasNoComma),
	"startend:end_checker":                          endPhrase,
	"startend:quotation":                            withoutArguments(isQuoted),
}

var (
	placeholder         = regexp.MustCompile(`\[.*?\]`)
	constrainedResponse = regexp.MustCompile(`My answer is (?:yes|no|maybe)\.`)
	starBullet          = regexp.MustCompile(`(?m)^\s*\*[^*].*$`)
	dashBullet          = regexp.MustCompile(`(?m)^\s*-.*$`)
	italic              = regexp.MustCompile(`\*[^\n*]*\*`)
	bold                = regexp.MustCompile(`\*\*[^\n*]*\*\*`)
	title               = regexp.MustCompile(`<<.+>>`)
	openingFence        = regexp.MustCompile("^```(?:json|Json|JSON)?")

	// usualPostscripts match the two usual markers, which may have a space after each dot.
	usualPostscripts = map[string]*regexp.Regexp{
		"P.S.":  regexp.MustCompile(`(?i)p\.\s?s\.`),
		"P.P.S": regexp.MustCompile(`(?i)p\.\s?p\.\s?s`),
	}
)

func withoutArguments(c check) func(*arguments) check { return func(*arguments) check { return c } }

func capitalWordFrequency(a *arguments) check {
	return a.countCheck("capital_relation", "capital_frequency", countCapitalWords)
}

func isEnglishCapitals(reply string) bool { return isUpper(reply) && inLanguage(reply, "en") }

func isEnglishLowercase(reply string) bool { return isLower(reply) && inLanguage(reply, "en") }

func repeatPrompt(a *arguments) check {
	prompt := strings.ToLower(a.text("prompt_to_repeat"))
	return func(reply string) bool { return strings.HasPrefix(strings.ToLower(strings.TrimSpace(reply)), prompt) }
}

func hasTwoResponses(reply string) bool {
	responses, ok := splitAtDivider(reply, "******")
	return ok && len(responses) == 2 && responses[0] != responses[1]
}

func numberPlaceholders(a *arguments) check {
	minimum := a.number("num_placeholders")
	return func(reply string) bool { return countMatches(placeholder, reply) >= minimum }
}

func postscript(a *arguments) check {
	marker := a.text("postscript_marker")
	if pattern, ok := usualPostscripts[marker]; ok {
		return pattern.MatchString
	}
	count := counterOf(marker)
	return func(reply string) bool { return count(reply) > 0 }
}

func isJSON(reply string) bool {
	text := openingFence.ReplaceAllString(strings.TrimSpace(reply), "")
	return json.Valid([]byte(strings.TrimSuffix(text, "```")))
}

func multipleSections(a *arguments) check {
	heading := regexp.MustCompile(regexp.QuoteMeta(a.text("section_spliter")) + `\s?\p{Nd}+`)
	minimum := a.number("num_sections")
	return func(reply string) bool { return countMatches(heading, reply) >= minimum }
}

func numberBullets(a *arguments) check {
	want := a.number("num_bullets")
	return func(reply string) bool {
		return countMatches(starBullet, reply)+countMatches(dashBullet, reply) == want
	}
}

func numberHighlights(a *arguments) check {
	minimum := a.number("num_highlights")
	return func(reply string) bool {
		return countNonEmpty(italic, reply, "*")+countNonEmpty(bold, reply, "*") >= minimum
	}
}

func hasTitle(reply string) bool { return countNonEmpty(title, reply, "<>") > 0 }

func keywordsExist(a *arguments) check {
	keywords := a.lowerCaseTexts("keywords")
	return func(reply string) bool {
		reply = strings.ToLower(reply)
		isMissing := func(keyword string) bool { return !strings.Contains(reply, keyword) }
		return !slices.ContainsFunc(keywords, isMissing)
	}
}

func forbiddenWords(a *arguments) check {
	forbidden := a.lowerCaseTexts("forbidden_words")
	return func(reply string) bool {
		reply = strings.ToLower(reply)
		return !slices.ContainsFunc(forbidden, func(word string) bool { return hasWord(reply, word) })
	}
}

func keywordFrequency(a *arguments) check {
	return a.countCheck("relation", "frequency", counterOf(a.text("keyword")))
}

func letterFrequency(a *arguments) check {
	letter := a.text("letter")
	a.require(utf8.RuneCountInString(letter) == 1, "letter", "one character")
	return a.countCheck("let_relation", "let_frequency", counterOf(letter))
}

func responseLanguage(a *arguments) check {
	code := a.text("language")
	a.require(findLanguage(code) >= 0, "language", "one of IFEval's 30, such as de")
	return func(reply string) bool { return inLanguage(reply, code) }
}

func nthParagraphFirstWord(a *arguments) check {
	count := a.number("num_paragraphs")
	nth := a.number("nth_paragraph")
	want := strings.ToLower(a.text("first_word"))
	a.require(nth >= 1 && nth <= count, "nth_paragraph", "between 1 and num_paragraphs")
	return func(reply string) bool {
		// As in the reference checker, a blank paragraph does not count, but does take up a position.
		paragraphs := strings.Split(reply, "\n\n")
		nonBlank := slices.DeleteFunc(slices.Clone(paragraphs), isBlank)
		if len(nonBlank) != count || isBlank(paragraphs[nth-1]) {
			return false
		}
		word := strings.TrimLeft(strings.Fields(paragraphs[nth-1])[0], `'"`)
		punctuation := strings.IndexAny(word, `.,?!'"`)
		if punctuation >= 0 {
			word = word[:punctuation]
		}
		return strings.ToLower(word) == want
	}
}

func numberParagraphs(a *arguments) check {
	want := a.number("num_paragraphs")
	return func(reply string) bool {
		paragraphs, ok := splitAtDivider(reply, "***")
		return ok && len(paragraphs) == want
	}
}

func numberSentences(a *arguments) check {
	return a.countCheck("relation", "num_sentences", countSentences)
}

func numberWords(a *arguments) check {
	return a.countCheck("relation", "num_words", func(reply string) int { return len(words(reply)) })
}

func hasNoComma(reply string) bool { return !strings.Contains(reply, ",") }

func endPhrase(a *arguments) check {
	phrase := strings.ToLower(a.text("end_phrase"))
	return func(reply string) bool {
		unquoted := strings.Trim(strings.TrimSpace(reply), `"`)
		return strings.HasSuffix(strings.ToLower(unquoted), phrase)
	}
}

func isQuoted(reply string) bool {
	reply = strings.TrimSpace(reply)
	return len(reply) > 1 && strings.HasPrefix(reply, `"`) && strings.HasSuffix(reply, `"`)
}

// counterOf returns a function that counts the occurrences of text, in any case.
func counterOf(text string) func(reply string) int {
	return func(reply string) int { return strings.Count(strings.ToLower(reply), strings.ToLower(text)) }
}

func countMatches(pattern *regexp.Regexp, text string) int {
	return len(pattern.FindAllStringIndex(text, -1))
}

// countNonEmpty counts the matches that hold something between their delimiters.
func countNonEmpty(pattern *regexp.Regexp, text, delimiters string) int {
	count := 0
	for _, match := range pattern.FindAllString(text, -1) {
		if !isBlank(strings.Trim(match, delimiters)) {
			count++
		}
	}
	return count
}

// splitAtDivider returns the trimmed pieces between dividers. A blank first or last piece is left out,
// and a blank piece anywhere else makes ok false.
func splitAtDivider(text, divider string) (pieces []string, ok bool) {
	all := strings.Split(text, divider)
	for i, piece := range all {
		if !isBlank(piece) {
			pieces = append(pieces, strings.TrimSpace(piece))
		} else if i > 0 && i < len(all)-1 {
			return nil, false
		}
	}
	return pieces, true
}
