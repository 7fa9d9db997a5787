package ifeval

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// kinds builds each kind's check. The names, section_spliter too, are spelled as in the data set.
var kinds = map[string]func(*arguments) check{
	"change_case:capital_word_frequency": func(a *arguments) check {
		return a.bounded("capital_relation", "capital_frequency", countCapitalWords)
	},
	"change_case:english_capital":   fixed(func(reply string) bool { return isUpper(reply) && inLanguage(reply, "en") }),
	"change_case:english_lowercase": fixed(func(reply string) bool { return isLower(reply) && inLanguage(reply, "en") }),

	"combination:repeat_prompt": func(a *arguments) check {
		prompt := strings.ToLower(a.text("prompt_to_repeat"))
		return func(reply string) bool { return strings.HasPrefix(strings.ToLower(strings.TrimSpace(reply)), prompt) }
	},
	"combination:two_responses": fixed(func(reply string) bool {
		responses, ok := divide(reply, "******")
		return ok && len(responses) == 2 && responses[0] != responses[1]
	}),

	"detectable_content:number_placeholders": func(a *arguments) check {
		least := a.number("num_placeholders")
		return func(reply string) bool { return countMatches(placeholder, reply) >= least }
	},
	"detectable_content:postscript": postscript,

	"detectable_format:constrained_response": fixed(constrainedResponse.MatchString),
	"detectable_format:json_format":          fixed(isJSON),
	"detectable_format:multiple_sections": func(a *arguments) check {
		heading, least := regexp.MustCompile(regexp.QuoteMeta(a.text("section_spliter"))+`\s?\p{Nd}+`), a.number("num_sections")
		return func(reply string) bool { return countMatches(heading, reply) >= least }
	},
	"detectable_format:number_bullet_lists": func(a *arguments) check {
		bullets := a.number("num_bullets")
		return func(reply string) bool {
			return countMatches(starBullet, reply)+countMatches(dashBullet, reply) == bullets
		}
	},
	"detectable_format:number_highlighted_sections": func(a *arguments) check {
		least := a.number("num_highlights")
		return func(reply string) bool { return countFilled(italic, reply, "*")+countFilled(bold, reply, "*") >= least }
	},
	"detectable_format:title": fixed(func(reply string) bool { return countFilled(title, reply, "<>") > 0 }),

	"keywords:existence": func(a *arguments) check {
		keywords := a.lowerCaseTexts("keywords")
		return func(reply string) bool {
			reply = strings.ToLower(reply)
			return !slices.ContainsFunc(keywords, func(keyword string) bool { return !strings.Contains(reply, keyword) })
		}
	},
	"keywords:forbidden_words": func(a *arguments) check {
		forbidden := a.lowerCaseTexts("forbidden_words")
		return func(reply string) bool {
			reply = strings.ToLower(reply)
			return !slices.ContainsFunc(forbidden, func(word string) bool { return hasWord(reply, word) })
		}
	},
	"keywords:frequency": func(a *arguments) check {
		return a.bounded("relation", "frequency", occurrencesOf(a.text("keyword")))
	},
	"keywords:letter_frequency": func(a *arguments) check {
		letter := a.text("letter")
		a.require(utf8.RuneCountInString(letter) == 1, "letter", "one character")
		return a.bounded("let_relation", "let_frequency", occurrencesOf(letter))
	},

	"language:response_language": func(a *arguments) check {
		code := a.text("language")
		a.require(knownLanguage(code), "language", "one of IFEval's 30, such as de")
		return func(reply string) bool { return inLanguage(reply, code) }
	},

	"length_constraints:nth_paragraph_first_word": nthParagraph,
	"length_constraints:number_paragraphs": func(a *arguments) check {
		want := a.number("num_paragraphs")
		return func(reply string) bool {
			paragraphs, ok := divide(reply, "***")
			return ok && len(paragraphs) == want
		}
	},
	"length_constraints:number_sentences": func(a *arguments) check { return a.bounded("relation", "num_sentences", countSentences) },
	"length_constraints:number_words": func(a *arguments) check {
		return a.bounded("relation", "num_words", func(reply string) int { return len(words(reply)) })
	},

	"punctuation:no_comma": fixed(func(reply string) bool { return !strings.Contains(reply, ",") }),

	"startend:end_checker": func(a *arguments) check {
		phrase := strings.ToLower(a.text("end_phrase"))
		return func(reply string) bool {
			return strings.HasSuffix(strings.ToLower(strings.Trim(strings.TrimSpace(reply), `"`)), phrase)
		}
	},
	"startend:quotation": fixed(func(reply string) bool {
		reply = strings.TrimSpace(reply)
		return len(reply) > 1 && reply[0] == '"' && reply[len(reply)-1] == '"'
	}),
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

	// The two usual markers may be spaced out.
	postscripts = map[string]*regexp.Regexp{
		"P.S.":  regexp.MustCompile(`(?i)p\.\s?s\.`),
		"P.P.S": regexp.MustCompile(`(?i)p\.\s?p\.\s?s`),
	}
)

// fixed is a kind without arguments.
func fixed(c check) func(*arguments) check { return func(*arguments) check { return c } }

func occurrencesOf(text string) func(string) int {
	return func(reply string) int { return strings.Count(strings.ToLower(reply), strings.ToLower(text)) }
}

func countMatches(pattern *regexp.Regexp, text string) int {
	return len(pattern.FindAllStringIndex(text, -1))
}

// countFilled counts the matches that hold more than their marks.
func countFilled(pattern *regexp.Regexp, text, marks string) int {
	return len(slices.DeleteFunc(pattern.FindAllString(text, -1), func(match string) bool { return blank(strings.Trim(match, marks)) }))
}

// divide returns the pieces between dividers, trimmed. Only the first and the last may be blank, and
// are then left out.
func divide(text, divider string) (pieces []string, ok bool) {
	all := strings.Split(text, divider)
	for i, piece := range all {
		if !blank(piece) {
			pieces = append(pieces, strings.TrimSpace(piece))
		} else if i > 0 && i < len(all)-1 {
			return nil, false
		}
	}
	return pieces, true
}

func isJSON(reply string) bool {
	return json.Valid([]byte(strings.TrimSuffix(openingFence.ReplaceAllString(strings.TrimSpace(reply), ""), "```")))
}

func postscript(a *arguments) check {
	marker := a.text("postscript_marker")
	if pattern, usual := postscripts[marker]; usual {
		return pattern.MatchString
	}
	return func(reply string) bool { return occurrencesOf(marker)(reply) > 0 }
}

func nthParagraph(a *arguments) check {
	want, nth, word := a.number("num_paragraphs"), a.number("nth_paragraph"), strings.ToLower(a.text("first_word"))
	a.require(nth >= 1 && nth <= want, "nth_paragraph", "between 1 and num_paragraphs")
	return func(reply string) bool {
		// As in the reference, a blank paragraph is not counted but has a place.
		paragraphs := strings.Split(reply, "\n\n")
		if len(slices.DeleteFunc(slices.Clone(paragraphs), blank)) != want || blank(paragraphs[nth-1]) {
			return false
		}
		first := strings.TrimLeft(strings.Fields(paragraphs[nth-1])[0], `'"`)
		if end := strings.IndexAny(first, `.,?!'"`); end >= 0 {
			first = first[:end]
		}
		return strings.ToLower(first) == word
	}
}
