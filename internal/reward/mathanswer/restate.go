package mathanswer

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/formula"
)

// A restatement puts one habit of another language, or of a LaTeX package, into terms that the parsers know.
type restatement struct {
	clues    []string // one of them must occur, which spares most answers the pattern
	pattern  func() *regexp.Regexp
	template string
}

func replacing(clues, pattern, template string) restatement {
	return restatement{strings.Fields(clues), lazy.Regexp(pattern), template}
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func restateAll(restatements []restatement, text string) string {
	for _, r := range restatements {
		if containsAny(text, r.clues...) {
			text = r.pattern().ReplaceAllString(text, r.template)
		}
	}
	return text
}

const (
	// Where a value starts, with a text command that may be around the word before it.
	valueStart = `(^[$ ]*|[=,(] *)(?:\\text *\{ *)?`
	wordEnd    = ` *\}? *`
	money      = `((?:\\\$|€|£) *[\d.,]*\d)(?: |\\[ ,])*(?:\\(?:text|mathrm) *\{ *)?`
	someDigits = `(\d+(?:\.\d+)?)`
)

var latinRestatements = []restatement{
	// A decimal comma. Three digits after it are thousands, unless no number starts so.
	replacing(`{,}`, `(\d)\{,\}(\d{1,2}|\d{4,})\b`, `$1.$2`),
	replacing(`{,}`, `((?:^|[^\d}])0|\d{4})\{,\}(\d)`, `$1.$2`),
	replacing(`.`, `^(-?[1-9]\d{0,2})\.(\d{3})[,.](\d{1,2})\b`, `$1$2.$3`),
	replacing(`'`, `^(-?[1-9]\d{0,2})'(\d{3})(?:'(\d{3}))?$`, `$1$2$3`),
	replacing(`\,`, `^(?:\\[,;] *)+|(?: *\\[,;])+$`, ``),
	replacing(`($`, `\(\$([^$()]+)\$\)`, `($1)`),
	replacing(`directed pointing`, `, (?:directed|pointing) ([a-z]+ *\}?)$`, ` $1`),
	// An amount of a substance: "0.75 mol of CO2".
	replacing(`of`, `\b(mol|moles?|m?[gL]|kg|grams?|lit[er]{2}s?) of *(\}?) *(?:\\(?:mathrm|text|ce) *\{)?(?:[A-Z][a-z]?(?:_?\{?\d+\}?|[₂-₉])?)+\}?$`,
		`$1$2`),
	replacing(`\mathbf`, `(\\in|∈) *\\mathbf *\{([NZQRC])\}`, `$1\mathbb{$2}`),
	// The last solution's "for all x" holds for those before it too.
	replacing(`for`, `(?:\\text *\{)? *for all *\}? *\$?[xn]\$?(,? (?:\\text *\{ *)?or\b)`, `$1`),
	replacing(`\num`, `\\num\{([^{}]*)\}`, `$1`),
	replacing(`\ang{`, `\\ang\{([^{};]*)\}`, `$1°`),
	replacing(`\textdollar`, `\\textdollar\b`, `\$$`),
	replacing(`\pounds`, `\\pounds\b`, `£`),
	replacing(`\euro`, `\\euro\b`, `€`),
	// After a currency these letters can only be scales.
	replacing(`\$ € £`, money+`[Kk] *\}?$`, `$1 thousand`),
	replacing(`\$ € £`, money+`[Mm] *\}?$`, `$1 million`),
	replacing(`\$ € £`, money+`B *\}?$`, `$1 billion`),
	replacing(`US`, `^(?:\\text *\{)?(?:USD|US\\?\$)`+wordEnd, `\$$`),
	replacing(`Rs`, `^(?:\\text *\{)?Rs\.?`+wordEnd+`(?:\\[ ,] *)?(\d)`, `₹$1`),
	replacing(`pprox bout xactly oughly ≈`,
		`^[$ ]*(?:\\approx|≈|(?:\\text *\{ *)?(?i:approximately|approx\.|about|roughly|exactly))`+wordEnd+`(?:\\[ ,] *)?`, ``),
	replacing(`inus egative oins enos meno eksi`,
		valueStart+`(?i:minus|negative|moins|menos|meno|eksi)`+wordEnd+`([\d\\])`, `$1-$2`),
	replacing(`oder ou oppure veya`, `(?:\\text *\{ *(?:oder|ou|oppure|veya) *\}| (?:oder|ou|oppure|veya) )`, ` or `),
	replacing(`und et`, `(?:\\text *\{ *(?:und|et) *\}| (?:und|et) )`, ` and `),
	replacing(`\text`, `\\text *\{ +[oó] +\}`, ` or `),
	replacing(`\text`, `\\text *\{ +[ye] +\}`, ` and `),
	// The parts of an answer: "(a) 2, (b) 9".
	replacing(`(a)`, `^`+partMark(`a`)+`([^(].*?)`+nextPart+partMark(`b`)+`([^(].*)$`, twoParts),
	replacing(`(1)`, `^`+partMark(`1`)+`([^(].*?)`+nextPart+partMark(`2`)+`([^(].*)$`, twoParts),
	replacing(`(c) (3)`, `^(\\text\{`+formula.PartLabel+`.*?)`+nextPart+partMark(`[c3]`)+`([^(].*)$`,
		`$1, \text{`+formula.PartLabel+`c}= $2`),
}

const (
	nextPart = `[,; ]+(?:\\q?quad *)?`
	twoParts = `\text{` + formula.PartLabel + `a}= $1, \text{` + formula.PartLabel + `b}= $2`
)

func partMark(mark string) string { return `(?:\\text *\{ *)?\(` + mark + `\)` + wordEnd }

// These go before the numerals of Chinese, Japanese and Korean are read.
var beforeNumerals = []restatement{
	replacing(`\text \mathrm \mbox`,
		`\\(?:text|mathrm|mbox) *\{([^{}A-Za-z]*[\p{Han}\p{Hangul}\p{Katakana}\p{Hiragana}][^{}A-Za-z]*)\}`, `$1`),
	replacing(`万 亿 萬 億`, `(\d) +([万亿萬億])`, `$1$2`),
	replacing(`百分之`, `百分之(负?[\p{Han}\d.]+?)($|[,;或和])`, `$1%$2`),
	replacing(`千分之`, `^千分之`, `1000分之`),
}

// These follow the numerals, which they expect in digits.
var afterNumerals = []restatement{
	replacing(`分 분`, `(\d+)(?:分之|分の|분의 ?)((?:\d*倍?根号)?\d+)`, `\frac{$2}{$1}`),
	replacing(`又`, `(\d)又`, `$1`),
	replacing(`根号`, `倍?根号`+someDigits, `\sqrt{$1}`),
	replacing(`正负`, `正负`, `±`),
	replacing(`负 負 零下 マイナス 마이너스`, `(?:负|負|零下|マイナス|마이너스) *([\d\\])`, `-$1`),
	replacing(`инус ناقص سالب منفی ऋण माइनस মাইনাস âm`,
		valueStart+`(?:[Мм]инус|ناقص|سالب|منفی|ऋण|माइनस|মাইনাস|âm)`+wordEnd+`([\d\\])`, `$1-$2`),
	replacing(`约 約 共 第 약`, `^(?:大?约[为是]?|約|[1一总]?共有?|第|약) *([\d\\-])`, `$1`),
	replacing(`无数 无穷`, `^(?:无数|无穷多)个?$`, `∞`),
	replacing(`比`, `(\d)比(\d)`, `$1:$2`),
	replacing(`整数`, `,? *(?:其中)? *([a-z]) *[为是](?:任意)?整数`, `, $1∈ℤ`),
	replacing(`其中`, `,? *其中`, `, `),
	replacing(`为 是 等于 は`, `(\p{Han}) *(?:为|是|等于|は) *([\d\\(-])`, `$1=$2`),
	replacing(`或 または 또는`, `(?:或者?|または|또는)`, ` or `),
	replacing(`且 和 与 及 かつ と`, `([^\p{Han}])(?:并且|且|和|与|以及|及|かつ|と)([^\p{Han}=])`, `$1 and $2`),
	replacing(`или أو या`, `\\text *\{ *(?:или|أو|या) *\}| (?:или|أو|या) `, ` or `),
	replacing(`и و और`, `\\text *\{ *(?:и|و|और) *\}| (?:и|و|और) `, ` and `),
	replacing(`无 空集 解なし`, `^(?:(?:方程组?|不等式组?)?无(?:实数)?[解根]|空集|解なし)$`, `∅`),
	replacing(`实数`, `^(?:全体|所有|任意|1切|一切)实数$`, `ℝ`),
}

var (
	widePunctuation = strings.NewReplacer("，", ", ", "،", ", ", "。", " ")
	raisedTen       = lazy.Regexp(`10⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+`)
)

// restate writes an answer in the terms of the parsers: ASCII digits, a decimal point, English "or" and "and".
func restate(answer string) string {
	if !isASCII(answer) {
		answer = strings.TrimSpace(width.Fold.String(widePunctuation.Replace(foldDigits(answer))))
		answer = restateAll(beforeNumerals, answer)
		if strings.ContainsFunc(answer, isHanNumeral) {
			answer = withoutHanNumerals(answer)
		}
		answer = restateAll(afterNumerals, answer)
		if strings.Contains(answer, "10") {
			answer = raisedTen().ReplaceAllStringFunc(answer, func(power string) string {
				return "10^{" + strings.ReplaceAll(norm.NFKC.String(power[2:]), "−", "-") + "}"
			})
		}
	}
	if strings.Contains(answer, `\`) {
		answer = withoutSIUnitX(answer)
	}
	return withDecimalPoint(restateAll(latinRestatements, answer))
}

var commaDecimal = lazy.Regexp(`^(-?\d+),(\d{1,2})([^\d,].*)$`)

// withDecimalPoint reads "3,5 Millionen" and "3,5 €". Alone, "3,5" may be two numbers.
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
		words := siUnit().ReplaceAllString(siPrefix().ReplaceAllString(strings.ReplaceAll(m[2], `\cdot`, " "), `\$1`), " $1 ")
		return m[1] + `\text{ ` + words + `}`
	})
}
