package tokenizer

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

// decoder undoes the spelling of tokens. It stands for the two chains in use:
// ByteLevel alone, or a part of Replace (or Metaspace), ByteFallback, Fuse, Strip.
type decoder struct {
	byteLevel    bool
	replace      func(string) string
	firstMark    string // Metaspace drops this from the first token
	byteFallback bool
	stripLeading string
}

func newDecoder(spec *stepSpec) (d decoder, err error) {
	steps := spec.flatten()
	if len(steps) == 0 {
		return d, errors.New("a tokenizer without a decoder is not supported")
	}
	if len(steps) == 1 && steps[0].Type == "ByteLevel" {
		return decoder{byteLevel: true}, nil
	}
	take := func(kind string) (s *stepSpec) {
		if len(steps) > 0 && steps[0].Type == kind {
			s, steps = steps[0], steps[1:]
		}
		return s
	}
	d.replace = func(piece string) string { return piece }
	if s := take("Replace"); s != nil {
		if d.replace, err = newReplace(s); err != nil {
			return d, err
		}
	} else if s := take("Metaspace"); s != nil {
		d.replace = strings.NewReplacer(s.Replacement, " ").Replace
		if s.prependScheme() != "never" {
			d.firstMark = s.Replacement
		}
	}
	d.byteFallback = take("ByteFallback") != nil
	if take("Fuse") != nil && len(steps) > 0 && steps[0].Start == 1 && steps[0].Stop == 0 {
		if s := take("Strip"); s != nil {
			d.stripLeading = s.Content
		}
	}
	if len(steps) > 0 {
		return d, unsupported("decoder step", steps[0].Type)
	}
	return d, nil
}

func (d *decoder) text(pieces []string) string {
	var out []byte
	if d.byteLevel {
		for _, piece := range pieces {
			out = d.appendBytes(out, piece)
		}
		return replaceInvalid(string(out))
	}
	run := 0 // where the present run of byte tokens starts in out
	// One bad byte spoils its whole run, each byte of which becomes U+FFFD.
	endRun := func() {
		if !utf8.Valid(out[run:]) {
			out = append(out[:run], strings.Repeat("\uFFFD", len(out)-run)...)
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
		run = len(out)
	}
	endRun()
	return strings.TrimPrefix(string(out), d.stripLeading)
}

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
		if !ok { // an added token, which is plain text
			return append(out[:start], piece...)
		}
		out = append(out, b)
	}
	return out
}

// fallbackByte reads a token such as <0x0A>.
func (d *decoder) fallbackByte(piece string) (byte, bool) {
	if !d.byteFallback || len(piece) != 6 || piece[:3] != "<0x" || piece[5] != '>' {
		return 0, false
	}
	b, err := strconv.ParseUint(piece[3:5], 16, 8)
	return byte(b), err == nil
}
