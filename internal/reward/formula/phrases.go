package formula

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file has the rewrites for rare notations and for whole phrases. The comment above a rewrite shows what it
// matches.

// Parts of the patterns of this package.
const (
	dots     = `(?:\\[lc]?dots[bc]?|\.\.\.|…|⋯)`
	degrees  = `(?:°|\^\\circ|\^\{\\circ\})`
	prime    = `(?:'|′|\^\{?\\prime\}?)`
	isMember = ` *(?:\\in|∈) *`
	anySet   = `(?:\\mathbb *\{?[A-Z]\}?|[ℝℤℕℚZR])(?:[\^_]\{?\+\}?)?`
	suchThat = ` *(?:\\mid|\||:) *`
	extreme  = `((?:(?:min|max)(?:imum)?|smallest|largest|greatest)(?: value)?)`
	// 30°15', with both numbers as groups
	degreesAndMinutes = `(\d+)` + degrees + ` *(\d+)` + prime
	// an integer of up to nine digits, as a group
	listMember = `(-?\d{1,9})`
	// congruenceCounter names the integer that a congruence leaves open. Answers hardly ever use this letter.
	congruenceCounter = `\kappa`
)

// notations are applied in order, to the answer as it was written.
var notations = []rewrite{
	byTemplate(`\not`, `\\not *=`, `\ne `),
	byTemplate(`\not`, `\\not *\\in`, `\notin`),
	// \\[2pt]
	byTemplate(`\\[`, `\\\\\[[\d.]+ *[a-z]{2}\]`, `\\`),
	// m∠A, the measure of an angle
	byTemplate(`angle ∠`, `\bm *(\\angle|∠)`, `$1`),
	// log2(8)
	byTemplate(`log`, `(^|[^\\])log(\d+)\(`, `$1\log_{$2}(`),
	// {}^nC_k
	byTemplate(`C_`, `(?:\{\}|^)[\^_]\{?(\w+)\}? *C_(?:\{(\w+)\}|(\w))`, `\binom{$1}{$2$3}`),
	// .\overline{3}
	byTemplate(`.\`, `(^|\D)(\.\\(?:overline|bar|dot))`, `${1}0$2`),
	// 30°15'20" and 30°15'
	byTemplate(`' ′ prime`, degreesAndMinutes+` *(\d+)(?:`+prime+prime+`|"|″)`, `($1+$2/60+$3/3600)°`),
	byTemplate(`' ′ prime`, degreesAndMinutes, `($1+$2/60)°`),
	// f^{\prime\prime} and f^\prime
	byTemplate(`prime`, `\^\{ *\\prime *\\prime *\}`, `''`),
	byTemplate(`prime`, prime, `'`),
	// np.sqrt(2) and 1./3, from Python
	byTemplate(`np. math.`, `\b(?:np|math)\.([a-z])`, `$1`),
	byTemplate(`./`, `(\d)\./`, `$1/`),
	// \begin{aligned} x &= 1 \\ y &= 2 \end{aligned}
	byFunc(`aligned gathered array`,
		`(?s)^(?:\\left\\\{ *\\begin\{array\}\{l+\}|\\begin\{(?:aligned|gathered)\})`+
			`(.+?)\\end\{[a-z]+\} *(?:\\right\.?)?$`,
		rowsAsList),
	// x = 1 \quad y = 2
	byTemplate(`quad`, `([^ ,;=]) *\\q?quad *([a-zA-Z] *=)`, `$1, $2`),
	// l: y = 2x, where l names the line
	byTemplate(`=`, `^(?:l|\\ell)(?:_\{?\d\}?)? *: *([^:=]*[xy][^:=]*=[^:]+)$`, `$1`),
	// x ↦ 2x
	byTemplate(`mapsto ↦`, `^(?:f *: *)?([a-z]) *(?:\\mapsto|↦)`, `f($1)=`),
	// ]0, 1[, the French way to write an open interval
	byFunc(`] [`, `^([\[\]])([^\[\](),;]+[,;][^\[\](),;]+)([\[\]])$`, func(m []string) string {
		return strings.Replace(m[1], "]", "(", 1) + m[2] + strings.Replace(m[3], "[", ")", 1)
	}),
	// 0.1666...
	byFunc(`dots ... … ⋯`, `(\d*\.)(\d{3,60}) *`+dots, repeating),
	// 1, 2, ..., 9
	byFunc(`dots ... … ⋯`,
		`(^|[{,=] *)`+listMember+` *, *`+listMember+` *, *`+dots+` *,? *`+listMember+`( *(?:$|,|\\\}))`, spellOut),
}

// phrases are applied in order, to the answer without its text commands.
var phrases = []rewrite{
	// no real solutions
	byTemplate(`o mpty`, `(?i)^(?:(?:there (?:are|is) )?no (?:real )?solutions?|none|(?:the )?empty set)$`, `∅`),
	// no such function exists
	byTemplate(`such exist`,
		`(?i)^(?:there (?:are|is|exists?) )?no (?:such [a-z]+(?: [a-z])?|(?:real )?solutions?)(?: exists?)?$`, `∅`),
	byTemplate(`nfinite`, `(?i)^infinite(?:ly many(?: solutions)?)?$`, `∞`),
	byTemplate(`unction olynomial`, `(?i)^(?:all |any |the )?constant (?:functions?|polynomials?)$`, `f(x)=c`),
	byTemplate(`unction`, `(?i)^(?:the )?identity function$`, `f(x)=x`),
	byTemplate(`unction olynomial`, `(?i)^(?:the )?zero (?:function|polynomial)$`, `f(x)=0`),
	// all pairs of the form
	byTemplate(`form`,
		`(?i)^(?:all |any |the )?(?:[a-z]+ )?`+
			`(?:functions?|polynomials?|pairs?|triples?|tuples?|solutions?) of the form:? `,
		``),
	byTemplate(`nly`, `^[Oo]nly (.+)$|^(.+) only$`, `$1$2`),
	byTemplate(`espectively`, `,? respectively$`, ``),
	// minimum 1 and maximum 5
	byTemplate(`min Min est`,
		`(?i)^`+extreme+` ([^ =:i][^=:]*?)(?:,|;| and|, and) `+extreme+` ([^ =:i][^=:]*)$`, `$1 = $2, $3 = $4`),
	// 1/2 (or 50%). As a list, it matches only if both have the same value.
	byTemplate(`(`, `^([^()=,]+) \( *(?:=|or )([^()=,]+)\)$`, `$1 or $2`),
	// √2 (≈ 1.41)
	byTemplate(`(`, `^([^(),]+) \( *(?:\\approx|≈)([^()=,]+)\)$`, `$1 ≈ $2`),
	// all real numbers x except 0, in three steps
	byTemplate(`real`, `(?i)\b(?:all|any) real(?: numbers?|s)?\b`, `ℝ`),
	byTemplate(`ℝ`, `^ℝ [xyt]$`, `ℝ`),
	byTemplate(`except`, `^ℝ(?: [a-z])? except(?: for)?(?: [a-z] *=)?(.+)$`, `ℝ∖\{$1\}`),
	// all odd integers, n is even
	byFunc(`odd even`,
		`^(?:[Aa]ll (odd|even)(?: integers| numbers)?(?: [a-z])?|`+
			`[a-z] (?:is (?:an )?)?(odd|even)(?: integer| number)?)$`,
		func(m []string) string {
			return fmt.Sprintf("%d+2%s, %[2]s∈ℤ", strings.Count(m[1]+m[2], "odd"), congruenceCounter)
		}),
	// f(n) = n/2 if n is even, (n-1)/2 if n is odd
	byFunc(`odd`,
		`^([a-zA-Z](?:\([a-z]\))? *=)?(?: *\\begin\{cases\})?`+
			parityCase+` *(?:\\\\|[,;](?: and)?|and)`+parityCase+
			`(?: *(?:\\\\)? *\\end\{cases\})?$`,
		byParity),
	// \begin{cases} x = 1 \\ y = 2 \end{cases}
	byFunc(`cases`, `^\\begin\{cases\}([^&]+?)\\end\{cases\}$`, rowsAsList),
	// n ≡ 1 (mod 4)
	byFunc(`mod`, `^.+(?:`+modulus+`)$`, congruences),
	// (1, 2, 3) (and permutations)
	byTemplate(`permutation`, `\( *((?:and|or|up to) [a-z ]*permutations?) *\)$`, ` $1`),
	// (1, 1, 1) and all permutations of (1, 2, 3)
	byFunc(`ermutation`, `^(.+\)),? (?:and|or) (?:all |the )?permutations of (.+)$`, func(m []string) string {
		return m[1] + " or " + permuted("permutations of "+m[2], m[2])
	}),
	// "all permutations of (1, 2, 3)" and "(1, 2, 3) and its permutations"
	byFunc(`ermutation`,
		`^(?:(?:[Aa]ll |[Aa]ny )?(?:[Cc]yclic )?[Pp]ermutations? of (.+)|`+
			`(.+?),? (?:and|or|with|up to)(?: all| any)?(?: of)?(?: its| their)? `+
			`(?:cyclic )?permutations?(?: thereof)?)$`,
		func(m []string) string { return permuted(m[0], m[1]+m[2]) }),
}

// rowsAsList writes a system of equations on one line. It leaves alone rows with a second column, which are cases.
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
	decimals := m[2]
	for size := 1; 2*size <= len(decimals); size++ {
		period := decimals[len(decimals)-size:]
		repeats := 2
		if size == 1 {
			repeats = 3
		}
		if strings.HasSuffix(decimals, strings.Repeat(period, repeats)) {
			return "0" + m[1] + decimals + `\overline{` + period + "}"
		}
	}
	return m[0]
}

// maxListed bounds the members that dots or permutations may stand for.
const maxListed = 200

// spellOut lists every member of an arithmetic sequence such as "2, 4, ..., 10".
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

// parityCase matches "n/2 if n is even" and "n/2 for even n", in five groups that readParityCase takes apart.
const parityCase = `(.+?),? *&? *(?:(?:if|for|when) )?(?:\b([a-z]) (?:is )?(odd|even)|(odd|even) ([a-z]))[,.]?`

func readParityCase(groups []string) (value, name, parity string) {
	return groups[0], groups[1] + groups[4], groups[2] + groups[3]
}

// byParity writes one case for even n and one for odd n as a single formula.
func byParity(m []string) string {
	leftSide := m[1]
	ifEven, name, parity := readParityCase(m[2:7])
	ifOdd, otherName, otherParity := readParityCase(m[7:12])
	if name != otherName || parity == otherParity {
		return m[0]
	}
	if parity == "odd" {
		ifEven, ifOdd = ifOdd, ifEven
	}
	return fmt.Sprintf(`%s\frac{1+(-1)^%s}{2}*(%s)+\frac{1-(-1)^%[2]s}{2}*(%[4]s)`, leftSide, name, ifEven, ifOdd)
}

// modulus has the number in one of its four groups.
const modulus = `\\pmod *(?:\{ *(\d+) *\}|(\d+))|` + // \pmod{4}
	`\( *\\?b?mod(?:ulo)?(?:\\,| )*(\d+) *\)|` + // (mod 4)
	`\\?b?mod(?:ulo)? *\{?(\d+)\}?` // mod 4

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
				name = named[1] + "="
				residue = residue[len(named[0]):]
			}
			if strings.TrimSpace(residue) != "" {
				step := strings.Join(moduli().FindAllStringSubmatch(m[0], i+1)[i][1:], "")
				cases = append(cases, fmt.Sprintf("%s(%s)+%s%s", name, residue, step, congruenceCounter))
			}
		}
	}
	return strings.Join(cases, " or ") + ", " + congruenceCounter + "∈ℤ"
}

var flatTuple = lazy.Regexp(`\(([^(),]+(?:,[^(),]+){1,4})\)( *(?:=|\\in|∈))?`)

// permuted lists every order of each tuple in tuples, other than a tuple of names as in "(a, b) = (1, 2)".
// It returns the whole phrase unchanged if there are no tuples, or too many orders.
func permuted(phrase, tuples string) string {
	listed := 0
	text := flatTuple().ReplaceAllStringFunc(tuples, func(tuple string) string {
		parts := flatTuple().FindStringSubmatch(tuple)
		areNames := parts[2] != ""
		if areNames || listed > maxListed {
			return tuple
		}
		orders := permutations(strings.Split(strings.ReplaceAll(parts[1], " ", ""), ","))
		if strings.Contains(phrase, "yclic") {
			orders = rotations(orders[0])
		}
		listed += len(orders)
		written := make([]string, len(orders))
		for i, order := range orders {
			written[i] = "(" + strings.Join(order, ",") + ")"
		}
		return strings.Join(written, " or ")
	})
	if listed == 0 || listed > maxListed {
		return phrase
	}
	return text
}

// permutations lists the distinct orders of items, starting with the given order.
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
