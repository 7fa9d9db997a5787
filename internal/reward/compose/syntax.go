package compose

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/method"
)

const (
	maxParts   = 64
	maxNesting = 16
	spaces     = " \t\r\n"
)

var (
	weightPattern = regexp.MustCompile(`^([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*\s*`)
	namePattern   = regexp.MustCompile(`^[A-Za-z][\w-]*`)
	keyPattern    = regexp.MustCompile(`^(?:,\s*)?[A-Za-z][\w-]*=`)
)

// A parser reads this grammar:
//
//	sum   = chain { ("+" | "-") chain }
//	chain = gated { "then" gated }
//	gated = first { "if" term }
//	first = term { "else" term }
//	term  = [ NUMBER "*" ] ( NAME [ ":" SETTINGS ] | "(" sum ")" ) [ "as" NAME ]
type parser struct {
	rest           string
	parts, nesting int
}

func parse(expression string) (*node, error) {
	p := parser{rest: expression}
	root, err := p.sum()
	if err == nil && p.rest != "" {
		err = p.expected("+, -, then, if, else or the end (a value with spaces needs quotes)")
	}
	return root, err
}

func (p *parser) expected(what string) error {
	if p.rest == "" {
		return fmt.Errorf("the verifier ends where it needs %s", what)
	}
	return fmt.Errorf("the verifier has %.40q where it needs %s", p.rest, what)
}

func (p *parser) skipSpaces() { p.rest = strings.TrimLeft(p.rest, spaces) }

// take consumes a sign or a whole word, if it comes next.
func (p *parser) take(token string) bool {
	p.skipSpaces()
	if !strings.HasPrefix(p.rest, token) || len(namePattern.FindString(p.rest)) > len(token) {
		return false
	}
	p.rest = p.rest[len(token):]
	return true
}

func (p *parser) name() string {
	p.skipSpaces()
	name := namePattern.FindString(p.rest)
	p.rest = p.rest[len(name):]
	return name
}

func (p *parser) sum() (*node, error) {
	var parts []*node
	for sign := 1.0; ; {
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
			return join(parts, false), nil
		}
	}
}

func (p *parser) chain() (*node, error) {
	var parts []*node
	for more := true; more; more = p.take("then") {
		part, err := p.gated()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return join(parts, true), nil
}

func (p *parser) gated() (*node, error) {
	part, err := p.first()
	for err == nil && p.take("if") {
		var gate *node
		if gate, err = p.term(); err != nil {
			return nil, err
		}
		if gate.weight != 1 {
			return nil, errors.New("a part after if earns nothing, so it takes no weight; write 0.1*A then B to reward both")
		}
		if p.take("else") {
			return nil, errors.New("else after if can be read in two ways; write (A else C) if B, or A if (B else C)")
		}
		gate.weight = 0
		part = join([]*node{gate, part}, true)
	}
	return part, err
}

func (p *parser) first() (*node, error) {
	var parts []*node
	for more := true; more; more = p.take("else") {
		part, err := p.term()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	if slices.ContainsFunc(parts, func(part *node) bool { return part.weight != 1 }) {
		return nil, errors.New("the parts of else stand in for each other, so they take one weight; write 0.5*(A else B)")
	}
	return &node{weight: 1, parts: parts, fallback: true}, nil
}

func join(parts []*node, chain bool) *node {
	if len(parts) == 1 {
		return parts[0]
	}
	return &node{weight: 1, parts: parts, chain: chain}
}

func (p *parser) term() (term *node, err error) {
	p.skipSpaces()
	weight := 1.0
	if match := weightPattern.FindStringSubmatch(p.rest); match != nil {
		if weight, err = strconv.ParseFloat(match[1], 64); err != nil {
			return nil, p.expected("a smaller weight")
		}
		p.rest = p.rest[len(match[0]):]
	}
	if p.take("(") {
		term, err = p.bracketed()
	} else {
		term, err = p.leaf()
	}
	if err != nil {
		return nil, err
	}
	term.weight *= weight
	if p.take("as") {
		if term.label = p.name(); term.label == "" {
			return nil, p.expected("a name for the part")
		}
	}
	return term, nil
}

func (p *parser) bracketed() (*node, error) {
	if p.nesting++; p.nesting > maxNesting {
		return nil, fmt.Errorf("the verifier has more than %d nested brackets", maxNesting)
	}
	inner, err := p.sum()
	if err == nil && !p.take(")") {
		err = p.expected("a closing bracket")
	}
	p.nesting--
	return inner, err
}

func (p *parser) leaf() (*node, error) {
	if p.parts++; p.parts > maxParts {
		return nil, fmt.Errorf("the verifier has more than %d parts", maxParts)
	}
	leaf := &node{weight: 1, name: p.name()}
	if leaf.name == "" {
		return nil, p.expected("a name such as math")
	}
	settings, found := strings.CutPrefix(p.rest, ":")
	if !found {
		return leaf, nil
	}
	var err error
	if p.rest, err = afterSettings(settings, p.nesting > 0); err != nil {
		return nil, fmt.Errorf("verifier %s: %w", leaf.name, err)
	}
	leaf.settings = settings[:len(settings)-len(p.rest)]
	return leaf, nil
}

// afterSettings passes over settings. Outside quotes they end at a space, or at a closing bracket
// that they did not open, so that no sign in a regular expression is taken for an operator.
func afterSettings(text string, bracketed bool) (rest string, err error) {
	depth := 0
	for rest = text; rest != ""; {
		first := len(rest) == len(text)
		if first || rest[0] == ',' {
			key := keyPattern.FindString(rest)
			if rest = rest[len(key):]; method.IsQuoted(rest) {
				if _, rest, err = method.CutQuoted(rest); err != nil {
					return "", err
				}
				continue
			}
			if key != "" {
				continue
			}
		}
		switch c := rest[0]; {
		case strings.IndexByte(spaces, c) >= 0, c == ')' && depth == 0 && bracketed:
			return rest, nil
		case c == '(':
			depth++
		case c == ')':
			depth--
		}
		rest = rest[1:]
	}
	return "", nil
}
