package compose

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

// An expression may come from a data set, so its size is bounded.
const (
	maxLeaves  = 64
	maxNesting = 16
)

const spaces = " \t\r\n"

var (
	weightPattern = regexp.MustCompile(`^([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*\s*`)
	namePattern   = regexp.MustCompile(`^[A-Za-z][\w-]*`)
	keyPattern    = regexp.MustCompile(`^(?:,\s*)?[A-Za-z][\w-]*=`)
)

// A parser reads this grammar, with one method for each rule:
//
//	sum      = chain { ("+" | "-") chain }
//	chain    = gated { "then" gated }
//	gated    = fallback { "if" term }
//	fallback = term { "else" term }
//	term     = [ NUMBER "*" ] ( leaf | "(" sum ")" ) [ "as" NAME ]
//	leaf     = NAME [ ":" SETTINGS ]
type parser struct {
	rest    string // the text that is still unread
	leaves  int    // the number of leaves read so far
	nesting int    // the number of open brackets
}

// parse returns the tree of an expression.
func parse(expression string) (*node, error) {
	p := parser{rest: expression}
	tree, err := p.sum()
	if err != nil {
		return nil, err
	}
	if p.rest != "" {
		return nil, p.expected("+, -, then, if, else or the end (a value with spaces needs quotes)")
	}
	return tree, nil
}

func (p *parser) sum() (*node, error) {
	var parts []*node
	sign := 1.0
	for {
		part, err := p.chain()
		if err != nil {
			return nil, err
		}
		part.weight *= sign
		parts = append(parts, part)
		switch {
		case p.take("+"):
			sign = 1
		case p.take("-"):
			sign = -1
		default:
			return combine(sumNode, parts), nil
		}
	}
}

func (p *parser) chain() (*node, error) {
	parts, err := p.separatedBy("then", p.gated)
	if err != nil {
		return nil, err
	}
	return combine(chainNode, parts), nil
}

// gated reads "A if B" as the chain "0*B then A".
func (p *parser) gated() (*node, error) {
	part, err := p.fallback()
	if err != nil {
		return nil, err
	}
	for p.take("if") {
		gate, err := p.term()
		if err != nil {
			return nil, err
		}
		if gate.weight != 1 {
			return nil, errors.New(
				"a part after if earns nothing, so it takes no weight; write 0.1*A then B to reward both")
		}
		if p.take("else") {
			return nil, errors.New("else after if can be read in two ways; write (A else C) if B, or A if (B else C)")
		}
		gate.weight = 0
		part = combine(chainNode, []*node{gate, part})
	}
	return part, nil
}

func (p *parser) fallback() (*node, error) {
	parts, err := p.separatedBy("else", p.term)
	if err != nil {
		return nil, err
	}
	hasWeight := func(part *node) bool { return part.weight != 1 }
	if len(parts) > 1 && slices.ContainsFunc(parts, hasWeight) {
		return nil, errors.New(
			"the parts of else stand in for each other, so they take one weight; write 0.5*(A else B)")
	}
	return combine(fallbackNode, parts), nil
}

func (p *parser) term() (*node, error) {
	weight, err := p.weight()
	if err != nil {
		return nil, err
	}
	read := p.leaf
	if p.take("(") {
		read = p.bracketed
	}
	term, err := read()
	if err != nil {
		return nil, err
	}
	term.weight *= weight
	if p.take("as") {
		term.label = p.name()
		if term.label == "" {
			return nil, p.expected("a name for the part")
		}
	}
	return term, nil
}

// weight reads NUMBER "*", and returns 1 if no weight comes next.
func (p *parser) weight() (float64, error) {
	p.skipSpaces()
	match := weightPattern.FindStringSubmatch(p.rest)
	if match == nil {
		return 1, nil
	}
	weight, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		return 0, p.expected("a smaller weight")
	}
	p.rest = p.rest[len(match[0]):]
	return weight, nil
}

// bracketed reads what follows an opening bracket.
func (p *parser) bracketed() (*node, error) {
	p.nesting++
	if p.nesting > maxNesting {
		return nil, fmt.Errorf("the verifier has more than %d nested brackets", maxNesting)
	}
	inner, err := p.sum()
	if err != nil {
		return nil, err
	}
	if !p.take(")") {
		return nil, p.expected("a closing bracket")
	}
	p.nesting--
	return inner, nil
}

func (p *parser) leaf() (*node, error) {
	p.leaves++
	if p.leaves > maxLeaves {
		return nil, fmt.Errorf("the verifier has more than %d parts", maxLeaves)
	}
	leaf := &node{kind: leafNode, weight: 1, name: p.name()}
	if leaf.name == "" {
		return nil, p.expected("a name such as math")
	}
	text, hasSettings := strings.CutPrefix(p.rest, ":")
	if !hasSettings {
		return leaf, nil
	}
	rest, err := skipSettings(text, p.nesting > 0)
	if err != nil {
		return nil, fmt.Errorf("verifier %s: %w", leaf.name, err)
	}
	leaf.settings = strings.TrimSuffix(text, rest)
	p.rest = rest
	return leaf, nil
}

// separatedBy reads one or more parts with a keyword between them.
func (p *parser) separatedBy(keyword string, read func() (*node, error)) ([]*node, error) {
	var parts []*node
	for {
		part, err := read()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
		if !p.take(keyword) {
			return parts, nil
		}
	}
}

// combine returns a node of parts, or the part itself if there is only one part.
func combine(kind nodeKind, parts []*node) *node {
	if len(parts) == 1 {
		return parts[0]
	}
	return &node{kind: kind, weight: 1, parts: parts}
}

// take consumes an operator, a bracket or a whole keyword if it comes next, and reports whether it did.
func (p *parser) take(token string) bool {
	p.skipSpaces()
	if !strings.HasPrefix(p.rest, token) || len(namePattern.FindString(p.rest)) > len(token) {
		return false
	}
	p.rest = p.rest[len(token):]
	return true
}

// name consumes a name. It returns "" if no name comes next.
func (p *parser) name() string {
	p.skipSpaces()
	name := namePattern.FindString(p.rest)
	p.rest = p.rest[len(name):]
	return name
}

func (p *parser) skipSpaces() { p.rest = strings.TrimLeft(p.rest, spaces) }

func (p *parser) expected(what string) error {
	if p.rest == "" {
		return fmt.Errorf("the verifier ends where it needs %s", what)
	}
	return fmt.Errorf("the verifier has %.40q where it needs %s", p.rest, what)
}

// skipSettings returns the text after a leaf's settings. Outside quotes, settings end only at a space or
// at a closing bracket that they did not open. So a + in a regular expression is not taken for an operator.
func skipSettings(text string, inBrackets bool) (rest string, err error) {
	depth := 0 // the number of brackets that the settings have opened and not closed
	rest = text
	for rest != "" {
		// A quote has a meaning only at the start of a value.
		mayStartValue := len(rest) == len(text) || rest[0] == ','
		if mayStartValue {
			key := keyPattern.FindString(rest)
			rest = rest[len(key):]
			if method.IsQuoted(rest) {
				_, rest, err = method.CutQuoted(rest)
				if err != nil {
					return "", err
				}
				continue
			}
			if key != "" {
				continue
			}
		}
		next := rest[0]
		switch {
		case strings.IndexByte(spaces, next) >= 0:
			return rest, nil
		case next == ')' && depth == 0 && inBrackets:
			return rest, nil
		case next == '(':
			depth++
		case next == ')':
			depth--
		}
		rest = rest[1:]
	}
	return "", nil
}
