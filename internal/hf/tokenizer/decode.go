package tokenizer

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A decoder turns the vocabulary's spelling of tokens back into text. It covers the two chains of steps that
// models use: ByteLevel alone, or any of Replace (or Metaspace), ByteFallback, Fuse and Strip, in that order.
type decoder struct {
	byteLevel    bool
	replace      func(string) string // turns ▁ into a space
	firstMark    string              // Metaspace drops this from the first token
	byteFallback bool                // a token such as <0x0A> is one byte
	stripLeading string              // Strip drops this from the start of the text
}

func newDecoder(spec *stepSpec) (d decoder, err error) {
	steps := spec.flatten()
	if len(steps) == 0 {
		return d, errors.New("a tokenizer without a decoder is not supported")
	}
	if len(steps) == 1 && steps[0].Type == "ByteLevel" {
		return decoder{byteLevel: true}, nil
	}
	// take consumes the next step if it is of this kind, and otherwise returns nil.
	take := func(kind string) *stepSpec {
		if len(steps) == 0 || steps[0].Type != kind {
			return nil
		}
		step := steps[0]
		steps = steps[1:]
		return step
	}
	d.replace = func(piece string) string { return piece }
	if s := take("Replace"); s != nil {
		d.replace, err = newReplace(s)
		if err != nil {
			return d, err
		}
	} else if s := take("Metaspace"); s != nil {
		d.replace = strings.NewReplacer(s.Replacement, " ").Replace
		if s.prependScheme() != "never" {
			d.firstMark = s.Replacement
		}
	}
	d.byteFallback = take("ByteFallback") != nil
	isFused := take("Fuse") != nil
	// The only supported Strip removes one character from the start of the whole text.
	if isFused && len(steps) > 0 && steps[0].Start == 1 && steps[0].Stop == 0 {
		if s := take("Strip"); s != nil {
			d.stripLeading = s.Content
		}
	}
	if len(steps) > 0 {
		return d, unsupported("decoder step", steps[0].Type)
	}
	return d, nil
}

// text decodes a sequence of tokens.
func (d *decoder) text(pieces []string) string {
	var out []byte
	if d.byteLevel {
		for _, piece := range pieces {
			out = d.appendBytes(out, piece)
		}
		return replaceInvalid(string(out))
	}
	runStart := 0 // where the present run of byte tokens starts in out
	// If a run of byte tokens is not valid UTF-8, every byte of the run becomes U+FFFD.
	endRun := func() {
		if !utf8.Valid(out[runStart:]) {
			out = append(out[:runStart], strings.Repeat("\uFFFD", len(out)-runStart)...)
		}
	}
	for i, piece := range pieces {
		if b, ok := d.fallbackByte(piece); ok {
			out = append(out, b)
			continue
		}
		endRun()
		if i == 0 {
			piece = strings.ReplaceAll(piece, d.firstMark, "")
		}
		out = d.appendBytes(out, piece)
		runStart = len(out)
	}
	endRun()
	return strings.TrimPrefix(string(out), d.stripLeading)
}

// appendBytes appends the bytes that one token stands for.
func (d *decoder) appendBytes(out []byte, piece string) []byte {
	if b, ok := d.fallbackByte(piece); ok {
		return append(out, b)
	}
	if !d.byteLevel {
		return append(out, d.replace(piece)...)
	}
	start := len(out)
	for _, r := range piece {
		b, ok := byteOfRune[r]
		if !ok { // The piece is an added token, which is spelled as plain text.
			return append(out[:start], piece...)
		}
		out = append(out, b)
	}
	return out
}

// fallbackByte reads a token such as <0x0A>.
func (d *decoder) fallbackByte(piece string) (byte, bool) {
	if !d.byteFallback || len(piece) != len("<0x0A>") || piece[:3] != "<0x" || piece[5] != '>' {
		return 0, false
	}
	b, err := strconv.ParseUint(piece[3:5], 16, 8)
	return byte(b), err == nil
}
