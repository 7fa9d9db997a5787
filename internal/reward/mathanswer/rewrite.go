package mathanswer

import (
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// This file translates the notation of other languages, and of LaTeX packages, into notation that the parsers know.

// A rewrite replaces each match of a pattern with a template.
type rewrite struct {
	// The pattern is only tried, and so only compiled, if the text has one of the keywords.
	// Many keywords lack their first letter, so that "inus" matches both "Minus" and "minus".
	keywords []string
	pattern  func() *regexp.Regexp
	template string
}

func byTemplate(keywords, pattern, template string) rewrite {
	return rewrite{keywords: strings.Fields(keywords), pattern: lazy.Regexp(pattern), template: template}
}

func applyRewrites(rewrites []rewrite, text string) string {
	for _, r := range rewrites {
		if containsAny(text, r.keywords...) {
			text = r.pattern().ReplaceAllString(text, r.template)
		}
	}
	return text
}

// Parts of the patterns below.
const (
	// where a value starts, as a group, and the \text{ that may be around its first word
	valueStart = `(^[$ ]*|[=,(] *)(?:\\text *\{ *)?`
	// the brace that may close a \text{
	wordEnd = ` *\}? *`
	// \$3.5 as a group, and the \text{ that may follow
	money      = `((?:\\\$|€|£) *[\d.,]*\d)(?: |\\[ ,])*(?:\\(?:text|mathrm) *\{ *)?`
	someDigits = `(\d+(?:\.\d+)?)`
	// CO2, CO_2, H₂O
	chemicalFormula = `(?:[A-Z][a-z]?(?:_?\{?\d+\}?|[₂-₉])?)+`
)

// latinRewrites are applied in order to every answer.
var latinRewrites = []rewrite{
	// 3{,}5 has a decimal comma. Three digits after it are thousands, unless what precedes rules that out.
	byTemplate(`{,}`, `(\d)\{,\}(\d{1,2}|\d{4,})\b`, `$1.$2`),
	byTemplate(`{,}`, `((?:^|[^\d}])0|\d{4})\{,\}(\d)`, `$1.$2`),
	// 1.234,5 and 1'234
	byTemplate(`.`, `^(-?[1-9]\d{0,2})\.(\d{3})[,.](\d{1,2})\b`, `$1$2.$3`),
	byTemplate(`'`, `^(-?[1-9]\d{0,2})'(\d{3})(?:'(\d{3}))?$`, `$1$2$3`),
	byTemplate(`\,`, `^(?:\\[,;] *)+|(?: *\\[,;])+$`, ``),
	byTemplate(`($`, `\(\$([^$()]+)\$\)`, `($1)`),
	// 5 N, directed upward
	byTemplate(`directed pointing`, `, (?:directed|pointing) ([a-z]+ *\}?)$`, ` $1`),
	// "0.75 mol of CO2" loses its substance.
	byTemplate(`of`,
		`\b(mol|moles?|m?[gL]|kg|grams?|lit[er]{2}s?) of *(\}?) *(?:\\(?:mathrm|text|ce) *\{)?`+chemicalFormula+`\}?$`,
		`$1$2`),
	byTemplate(`\mathbf`, `(\\in|∈) *\\mathbf *\{([NZQRC])\}`, `$1\mathbb{$2}`),
	// The last solution's "for all x" holds for those before it too.
	byTemplate(`for`, `(?:\\text *\{)? *for all *\}? *\$?[xn]\$?(,? (?:\\text *\{ *)?or\b)`, `$1`),
	byTemplate(`\num`, `\\num\{([^{}]*)\}`, `$1`),
	byTemplate(`\ang{`, `\\ang\{([^{};]*)\}`, `$1°`),
	byTemplate(`\textdollar`, `\\textdollar\b`, `\$$`),
	byTemplate(`\pounds`, `\\pounds\b`, `£`),
	byTemplate(`\euro`, `\\euro\b`, `€`),
	// After a currency these letters can only be scales.
	byTemplate(`\$ € £`, money+`[Kk] *\}?$`, `$1 thousand`),
	byTemplate(`\$ € £`, money+`[Mm] *\}?$`, `$1 million`),
	byTemplate(`\$ € £`, money+`B *\}?$`, `$1 billion`),
	byTemplate(`US`, `^(?:\\text *\{)?(?:USD|US\\?\$)`+wordEnd, `\$$`),
	byTemplate(`Rs`, `^(?:\\text *\{)?Rs\.?`+wordEnd+`(?:\\[ ,] *)?(\d)`, `₹$1`),
	// approximately 5
	byTemplate(`pprox bout xactly oughly ≈`,
		`^[$ ]*(?:\\approx|≈|(?:\\text *\{ *)?(?i:approximately|approx\.|about|roughly|exactly))`+
			wordEnd+`(?:\\[ ,] *)?`,
		``),
	// "Minus", "or" and "and" in several languages.
	byTemplate(`inus egative oins enos meno eksi`,
		valueStart+`(?i:minus|negative|moins|menos|meno|eksi)`+wordEnd+`([\d\\])`, `$1-$2`),
	byTemplate(`oder ou oppure veya`,
		`(?:\\text *\{ *(?:oder|ou|oppure|veya) *\}| (?:oder|ou|oppure|veya) )`, ` or `),
	byTemplate(`und et`, `(?:\\text *\{ *(?:und|et) *\}| (?:und|et) )`, ` and `),
	byTemplate(`\text`, `\\text *\{ +[oó] +\}`, ` or `),
	byTemplate(`\text`, `\\text *\{ +[ye] +\}`, ` and `),
	// The parts of an answer: "(a) 2, (b) 9".
	byTemplate(`(a)`, `^`+partMark(`a`)+`([^(].*?)`+nextPart+partMark(`b`)+`([^(].*)$`, twoParts),
	byTemplate(`(1)`, `^`+partMark(`1`)+`([^(].*?)`+nextPart+partMark(`2`)+`([^(].*)$`, twoParts),
	byTemplate(`(c) (3)`, `^(\\text\{`+formula.PartLabel+`.*?)`+nextPart+partMark(`[c3]`)+`([^(].*)$`,
		`$1, \text{`+formula.PartLabel+`c}= $2`),
}

const (
	nextPart = `[,; ]+(?:\\q?quad *)?`
	twoParts = `\text{` + formula.PartLabel + `a}= $1, \text{` + formula.PartLabel + `b}= $2`
)

// partMark returns a pattern for the "(a)" that starts a part of an answer.
func partMark(mark string) string { return `(?:\\text *\{ *)?\(` + mark + `\)` + wordEnd }

// beforeNumerals are applied before Chinese, Japanese and Korean numerals are converted to digits.
var beforeNumerals = []rewrite{
	byTemplate(`\text \mathrm \mbox`,
		`\\(?:text|mathrm|mbox) *\{([^{}A-Za-z]*[\p{Han}\p{Hangul}\p{Katakana}\p{Hiragana}][^{}A-Za-z]*)\}`, `$1`),
	byTemplate(`万 亿 萬 億`, `(\d) +([万亿萬億])`, `$1$2`),
	byTemplate(`百分之`, `百分之(负?[\p{Han}\d.]+?)($|[,;或和])`, `$1%$2`), // percent
	byTemplate(`千分之`, `^千分之`, `1000分之`),
}

// afterNumerals are applied once the numerals are digits.
var afterNumerals = []rewrite{
	byTemplate(`分 분`, `(\d+)(?:分之|分の|분의 ?)((?:\d*倍?根号)?\d+)`, `\frac{$2}{$1}`), // "of 3 parts, 1"
	byTemplate(`又`, `(\d)又`, `$1`), // the "and" of a mixed number
	byTemplate(`根号`, `倍?根号`+someDigits, `\sqrt{$1}`),
	byTemplate(`正负`, `正负`, `±`),
	byTemplate(`负 負 零下 マイナス 마이너스`, `(?:负|負|零下|マイナス|마이너스) *([\d\\])`, `-$1`),
	byTemplate(`инус ناقص سالب منفی ऋण माइनस মাইনাস âm`,
		valueStart+`(?:[Мм]инус|ناقص|سالب|منفی|ऋण|माइनस|মাইনাস|âm)`+wordEnd+`([\d\\])`, `$1-$2`),
	byTemplate(`约 約 共 第 약`, `^(?:大?约[为是]?|約|[1一总]?共有?|第|약) *([\d\\-])`, `$1`), // "about", "in all", "number"
	byTemplate(`无数 无穷`, `^(?:无数|无穷多)个?$`, `∞`),
	byTemplate(`比`, `(\d)比(\d)`, `$1:$2`),
	byTemplate(`整数`, `,? *(?:其中)? *([a-z]) *[为是](?:任意)?整数`, `, $1∈ℤ`), // "where k is an integer"
	byTemplate(`其中`, `,? *其中`, `, `),
	byTemplate(`为 是 等于 は`, `(\p{Han}) *(?:为|是|等于|は) *([\d\\(-])`, `$1=$2`), // "is"
	byTemplate(`或 または 또는`, `(?:或者?|または|또는)`, ` or `),
	byTemplate(`且 和 与 及 かつ と`, `([^\p{Han}])(?:并且|且|和|与|以及|及|かつ|と)([^\p{Han}=])`, `$1 and $2`),
	byTemplate(`или أو या`, `\\text *\{ *(?:или|أو|या) *\}| (?:или|أو|या) `, ` or `),
	byTemplate(`и و और`, `\\text *\{ *(?:и|و|और) *\}| (?:и|و|और) `, ` and `),
	byTemplate(`无 空集 解なし`, `^(?:(?:方程组?|不等式组?)?无(?:实数)?[解根]|空集|解なし)$`, `∅`),
	byTemplate(`实数`, `^(?:全体|所有|任意|1切|一切)实数$`, `ℝ`),
}

var (
	widePunctuation = strings.NewReplacer("，", ", ", "،", ", ", "。", " ")
	raisedTen       = lazy.Regexp(`10⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+`)
)

// rewriteAnswer returns an answer with ASCII digits, a decimal point, and English "or" and "and".
func rewriteAnswer(answer string) string {
	if !isASCII(answer) {
		answer = strings.TrimSpace(width.Fold.String(widePunctuation.Replace(foldDigits(answer))))
		answer = applyRewrites(beforeNumerals, answer)
		if strings.ContainsFunc(answer, isHanNumeral) {
			answer = withoutHanNumerals(answer)
		}
		answer = applyRewrites(afterNumerals, answer)
		if strings.Contains(answer, "10") {
			answer = raisedTen().ReplaceAllStringFunc(answer, func(power string) string {
				return "10^{" + strings.ReplaceAll(norm.NFKC.String(power[2:]), "−", "-") + "}"
			})
		}
	}
	if strings.Contains(answer, `\`) {
		answer = withoutSIUnitX(answer)
	}
	return withDecimalPoint(applyRewrites(latinRewrites, answer))
}

var commaDecimal = lazy.Regexp(`^(-?\d+),(\d{1,2})([^\d,].*)$`)

// withDecimalPoint rewrites the comma of "3,5 Millionen" and "3,5 €". Alone, "3,5" may be two numbers.
func withDecimalPoint(answer string) string {
	if !strings.Contains(answer, ",") || answer[0] != '-' && !isDigit(rune(answer[0])) {
		return answer
	}
	m := commaDecimal().FindStringSubmatch(answer)
	if m == nil {
		return answer
	}
	rest := normalise("1" + m[3])[1:]
	if scaleWordAt(rest) == 0 && !strings.HasPrefix(strings.TrimSpace(rest), "€") {
		return answer
	}
	return m[1] + "." + m[2] + m[3]
}

var (
	// \SI{5}{\metre} and \si{\metre}, with the number and the unit as groups
	siCommand = lazy.Regexp(`\\(?:(?:SI|qty)(?:\[[^\]]*\])?\{([^{}]*)\}|si|unit) *\{((?:[^{}]|\{[^{}]*\})*)\}`)
	siPrefix  = lazy.Regexp(`\\(femto|pico|nano|micro|milli|centi|deci|hecto|kilo|mega|giga|tera) *\\`)
	siUnit    = lazy.Regexp(`\\([a-z][A-Za-z]{2,})`)
)

// withoutSIUnitX writes \SI{5}{\kilo\metre\per\hour} as 5 \text{ kilometre per hour}.
func withoutSIUnitX(answer string) string {
	if !containsAny(answer, `\SI`, `\qty`, `\si{`, `\unit`) {
		return answer
	}
	return siCommand().ReplaceAllStringFunc(answer, func(command string) string {
		m := siCommand().FindStringSubmatch(command)
		words := strings.ReplaceAll(m[2], `\cdot`, " ")
		words = siPrefix().ReplaceAllString(words, `\$1`)
		words = siUnit().ReplaceAllString(words, " $1 ")
		return m[1] + `\text{ ` + words + `}`
	})
}
