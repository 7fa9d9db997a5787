package formula

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// A rewrite turns a way of writing into one that the parser knows.
type rewrite struct {
	clues   string // one of these words must occur, which spares most answers the pattern
	pattern func() *regexp.Regexp
	to      func(groups []string) string
}

func into(clues, pattern, template string) rewrite {
	compiled := lazy.Regexp(pattern)
	return rewrite{clues, compiled, func(groups []string) string { return compiled().ReplaceAllString(groups[0], template) }}
}

func by(clues, pattern string, to func(groups []string) string) rewrite {
	return rewrite{clues, lazy.Regexp(pattern), to}
}

func (r rewrite) apply(text string) string {
	var rewritten strings.Builder
	end := 0
	for _, at := range r.pattern().FindAllStringSubmatchIndex(text, -1) {
		groups := make([]string, len(at)/2)
		for i := range groups {
			if at[2*i] >= 0 {
				groups[i] = text[at[2*i]:at[2*i+1]]
			}
		}
		rewritten.WriteString(text[end:at[0]] + r.to(groups))
		end = at[1]
	}
	return rewritten.String() + text[end:]
}

func applyAll(rewrites []rewrite, text string) string {
	for _, r := range rewrites {
		for clue := range strings.FieldsSeq(r.clues) {
			if strings.Contains(text, clue) {
				text = r.apply(text)
				break
			}
		}
	}
	return text
}

const (
	dots     = `(?:\\[lc]?dots[bc]?|\.\.\.|…|⋯)`
	degrees  = `(?:°|\^\\circ|\^\{\\circ\})`
	prime    = `(?:'|′|\^\{?\\prime\}?)`
	isMember = ` *(?:\\in|∈) *`
	anySet   = `(?:\\mathbb *\{?[A-Z]\}?|[ℝℤℕℚZR])(?:[\^_]\{?\+\}?)?`
	such     = ` *(?:\\mid|\||:) *`
	extreme  = `((?:(?:min|max)(?:imum)?|smallest|largest|greatest)(?: value)?)`
	// counter is the whole number that a congruence leaves open.
	counter = `\kappa`
)

var notations = []rewrite{
	into(`\not`, `\\not *=`, `\ne `),
	into(`\not`, `\\not *\\in`, `\notin`),
	into(`\\[`, `\\\\\[[\d.]+ *[a-z]{2}\]`, `\\`),
	into(`angle ∠`, `\bm *(\\angle|∠)`, `$1`),
	into(`log`, `(^|[^\\])log(\d+)\(`, `$1\log_{$2}(`),
	into(`C_`, `(?:\{\}|^)[\^_]\{?(\w+)\}? *C_(?:\{(\w+)\}|(\w))`, `\binom{$1}{$2$3}`),
	into(`.\`, `(^|\D)(\.\\(?:overline|bar|dot))`, `${1}0$2`),
	into(`' ′ prime`, `(\d+)`+degrees+` *(\d+)`+prime+` *(\d+)(?:`+prime+prime+`|"|″)`, `($1+$2/60+$3/3600)°`),
	into(`' ′ prime`, `(\d+)`+degrees+` *(\d+)`+prime, `($1+$2/60)°`),
	into(`prime`, `\^\{ *\\prime *\\prime *\}`, `''`),
	into(`prime`, prime, `'`),
	into(`np. math.`, `\b(?:np|math)\.([a-z])`, `$1`),
	into(`./`, `(\d)\./`, `$1/`),
	by(`aligned gathered array`,
		`(?s)^(?:\\left\\\{ *\\begin\{array\}\{l+\}|\\begin\{(?:aligned|gathered)\})(.+?)\\end\{[a-z]+\} *(?:\\right\.?)?$`,
		rowsAsList),
	into(`quad`, `([^ ,;=]) *\\q?quad *([a-zA-Z] *=)`, `$1, $2`),
	into(`=`, `^(?:l|\\ell)(?:_\{?\d\}?)? *: *([^:=]*[xy][^:=]*=[^:]+)$`, `$1`), // the name of a line
	into(`mapsto ↦`, `^(?:f *: *)?([a-z]) *(?:\\mapsto|↦)`, `f($1)=`),
	by(`]`+` [`, `^([\[\]])([^\[\](),;]+[,;][^\[\](),;]+)([\[\]])$`, func(m []string) string { // as in France
		return strings.Replace(m[1], "]", "(", 1) + m[2] + strings.Replace(m[3], "[", ")", 1)
	}),
	by(`dots ... … ⋯`, `(\d*\.)(\d{3,60}) *`+dots, repeating),
	by(`dots ... … ⋯`, `(^|[{,=] *)(-?\d{1,9}) *, *(-?\d{1,9}) *, *`+dots+` *,? *(-?\d{1,9})( *(?:$|,|\\\}))`, spellOut),
}

// phrases apply to an answer without its text commands.
var phrases = []rewrite{
	into(`o mpty`, `(?i)^(?:(?:there (?:are|is) )?no (?:real )?solutions?|none|(?:the )?empty set)$`, `∅`),
	into(`such exist`,
		`(?i)^(?:there (?:are|is|exists?) )?no (?:such [a-z]+(?: [a-z])?|(?:real )?solutions?)(?: exists?)?$`, `∅`),
	into(`nfinite`, `(?i)^infinite(?:ly many(?: solutions)?)?$`, `∞`),
	into(`unction olynomial`, `(?i)^(?:all |any |the )?constant (?:functions?|polynomials?)$`, `f(x)=c`),
	into(`unction`, `(?i)^(?:the )?identity function$`, `f(x)=x`),
	into(`unction olynomial`, `(?i)^(?:the )?zero (?:function|polynomial)$`, `f(x)=0`),
	into(`form`,
		`(?i)^(?:all |any |the )?(?:[a-z]+ )?(?:functions?|polynomials?|pairs?|triples?|tuples?|solutions?) of the form:? `, ``),
	into(`nly`, `^[Oo]nly (.+)$|^(.+) only$`, `$1$2`),
	into(`espectively`, `,? respectively$`, ``),
	into(`min Min est`, `(?i)^`+extreme+` ([^ =:i][^=:]*?)(?:,|;| and|, and) `+extreme+` ([^ =:i][^=:]*)$`, `$1 = $2, $3 = $4`),
	// A second form in brackets: "1/2 (or 50%)". It must be the same value.
	into(`(`, `^([^()=,]+) \( *(?:=|or )([^()=,]+)\)$`, `$1 or $2`),
	into(`(`, `^([^(),]+) \( *(?:\\approx|≈)([^()=,]+)\)$`, `$1 ≈ $2`),
	into(`real`, `(?i)\b(?:all|any) real(?: numbers?|s)?\b`, `ℝ`),
	into(`ℝ`, `^ℝ [xyt]$`, `ℝ`),
	into(`except`, `^ℝ(?: [a-z])? except(?: for)?(?: [a-z] *=)?(.+)$`, `ℝ∖\{$1\}`),
	by(`odd even`, `^(?:[Aa]ll (odd|even)(?: integers| numbers)?(?: [a-z])?|[a-z] (?:is (?:an )?)?(odd|even)(?: integer| number)?)$`, func(m []string) string {
		return fmt.Sprintf("%d+2%s, %[2]s∈ℤ", strings.Count(m[1]+m[2], "odd"), counter)
	}),
	by(`odd`, `^([a-zA-Z](?:\([a-z]\))? *=)?(?: *\\begin\{cases\})?(.+?)`+parity+` *(?:\\\\|[,;](?: and)?|and)(.+?)`+parity+`(?: *(?:\\\\)? *\\end\{cases\})?$`, byParity),
	by(`cases`, `^\\begin\{cases\}([^&]+?)\\end\{cases\}$`, rowsAsList),
	by(`mod`, `^.+(?:`+modulus+`)$`, congruences),
	into(`permutation`, `\( *((?:and|or|up to) [a-z ]*permutations?) *\)$`, ` $1`),
	by(`ermutation`, `^(.+\)),? (?:and|or) (?:all |the )?permutations of (.+)$`, func(m []string) string {
		return m[1] + " or " + permuted([]string{"permutations of " + m[2], m[2], ""})
	}),
	by(`ermutation`, `^(?:(?:[Aa]ll |[Aa]ny )?(?:[Cc]yclic )?[Pp]ermutations? of (.+)|`+
		`(.+?),? (?:and|or|with|up to)(?: all| any)?(?: of)?(?: its| their)? (?:cyclic )?permutations?(?: thereof)?)$`,
		permuted),
}

var (
	textCommand = lazy.Regexp(`\\(?:text(?:bf|it|rm)?|mathrm|mbox|operatorname) *\{([^{}]*)\}`)
	spacing     = strings.NewReplacer(`\\`, `\\`, "$", " ", `\ `, " ", `\;`, " ", `\qquad`, " ", `\quad`, " ", "~", " ",
		`\(`, " ", `\)`, " ", `\[`, " ", `\]`, " ", `\left\{`, `\{`, `\right\}`, `\}`)
)

// rewritten gives an answer in the parser's own terms.
func rewritten(text string) string {
	text = applyAll(notations, strings.Trim(text, "$ "))
	plain := plainText(text)
	// Only a phrase is worth losing the commands for, which tell words from variables.
	changed := applyAll(phrases, applyAll(clauses, plain))
	if changed != plain {
		return changed
	}
	return text
}

// plainText is an answer without its text commands, and with single spaces.
func plainText(text string) string {
	if strings.Contains(text, `\`) {
		text = textCommand().ReplaceAllString(text, " $1 ")
	}
	text = strings.Join(strings.Fields(spacing.Replace(text)), " ")
	return strings.TrimSuffix(strings.ReplaceAll(text, " ,", ","), ".")
}

// rowsAsList writes a system of equations on one line. Rows with a second column are cases, and stay.
func rowsAsList(m []string) string {
	var rows []string
	for row := range strings.SplitSeq(m[1], `\\`) {
		row = strings.Replace(strings.Trim(row, " \n&,.;"), "&=", "=", 1)
		if strings.Contains(row, "&") {
			return m[0]
		}
		if row != "" {
			rows = append(rows, row)
		}
	}
	return strings.Join(rows, ", ")
}

// repeating marks the period of 0.1666…, which must have been written twice, or three times if it is one digit.
func repeating(m []string) string {
	digits := m[2]
	for size := 1; 2*size <= len(digits); size++ {
		if period := digits[len(digits)-size:]; strings.HasSuffix(digits, strings.Repeat(period, max(2, 4-size))) {
			return "0" + m[1] + digits + `\overline{` + period + "}"
		}
	}
	return m[0]
}

// maxListed bounds the members that dots or permutations may stand for.
const maxListed = 200

func spellOut(m []string) string {
	first, _ := strconv.Atoi(m[2])
	second, _ := strconv.Atoi(m[3])
	last, _ := strconv.Atoi(m[4])
	step := second - first
	if step == 0 || (last-first)%step != 0 || (last-first)/step < 2 || (last-first)/step >= maxListed {
		return m[0]
	}
	var members []string
	for n := first; n != last+step; n += step {
		members = append(members, strconv.Itoa(n))
	}
	return m[1] + strings.Join(members, ", ") + m[5]
}

const parity = `,? *&? *(?:(?:if|for|when) )?(?:\b([a-z]) (?:is )?(odd|even)|(odd|even) ([a-z]))[,.]?`

// byParity writes one case for even n and one for odd n as a single formula.
func byParity(m []string) string {
	first, second := m[2:7], m[7:12]
	name := first[1] + first[4]
	if name != second[1]+second[4] || first[2]+first[3] == second[2]+second[3] {
		return m[0]
	}
	if first[2]+first[3] == "odd" {
		first, second = second, first
	}
	return fmt.Sprintf(`%s\frac{1+(-1)^%s}{2}*(%s)+\frac{1-(-1)^%[2]s}{2}*(%[4]s)`, m[1], name, first[0], second[0])
}

const modulus = `\\pmod *(?:\{ *(\d+) *\}|(\d+))|\( *\\?b?mod(?:ulo)?(?:\\,| )*(\d+) *\)|\\?b?mod(?:ulo)? *\{?(\d+)\}?`

var (
	moduli     = lazy.Regexp(modulus)
	congruent  = lazy.Regexp(`^ *([a-zA-Z]) *(?:\\equiv|≡|=)`)
	separators = lazy.Regexp(`,|\bor\b`)
)

// congruences writes "n ≡ 0, 1 (mod 4)" as the progressions that it stands for.
func congruences(m []string) string {
	var cases []string
	name := ""
	between := moduli().Split(m[0], -1)
	if between[len(between)-1] != "" {
		return m[0]
	}
	for i, residues := range between {
		for _, residue := range separators().Split(residues, -1) {
			if named := congruent().FindStringSubmatch(residue); named != nil {
				name, residue = named[1]+"=", residue[len(named[0]):]
			}
			if strings.TrimSpace(residue) != "" {
				step := strings.Join(moduli().FindAllStringSubmatch(m[0], i+1)[i][1:], "")
				cases = append(cases, fmt.Sprintf("%s(%s)+%s%s", name, residue, step, counter))
			}
		}
	}
	return strings.Join(cases, " or ") + ", " + counter + "∈ℤ"
}

var flatTuple = lazy.Regexp(`\(([^(),]+(?:,[^(),]+){1,4})\)( *(?:=|\\in|∈))?`)

// permuted lists every order of each tuple but the one of names.
func permuted(m []string) string {
	listed := 0
	text := flatTuple().ReplaceAllStringFunc(m[1]+m[2], func(tuple string) string {
		parts := flatTuple().FindStringSubmatch(tuple)
		if parts[2] != "" || listed > maxListed {
			return tuple
		}
		orders := permutations(strings.Split(strings.ReplaceAll(parts[1], " ", ""), ","))
		if strings.Contains(m[0], "yclic") {
			orders = rotations(orders[0])
		}
		listed += len(orders)
		tuples := make([]string, len(orders))
		for i, order := range orders {
			tuples[i] = "(" + strings.Join(order, ",") + ")"
		}
		return strings.Join(tuples, " or ")
	})
	if listed == 0 || listed > maxListed {
		return m[0]
	}
	return text
}

// permutations lists the different orders of items, starting with their own.
func permutations(items []string) (orders [][]string) {
	if len(items) <= 1 {
		return [][]string{items}
	}
	for i, item := range items {
		if slices.Index(items, item) == i {
			for _, rest := range permutations(slices.Concat(items[:i], items[i+1:])) {
				orders = append(orders, append([]string{item}, rest...))
			}
		}
	}
	return orders
}

func rotations(items []string) (orders [][]string) {
	for i := range items {
		orders = append(orders, slices.Concat(items[i:], items[:i]))
	}
	return orders
}
