package format

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

var errMixedEncodings = errors.New("the text is partly UTF-8 and partly not; save the file as UTF-8")

// A decoder takes text for UTF-8 until some is not, and then for Windows-1252, as spreadsheets save it.
type decoder struct {
	sawUTF8, sawOther bool // beyond ASCII
	note              func(string)
}

func (d *decoder) decode(raw []byte) ([]byte, error) {
	if utf8.Valid(raw) {
		d.sawUTF8 = d.sawUTF8 || utf8.RuneCount(raw) < len(raw)
	} else {
		if !d.sawOther && d.note != nil {
			d.note("the text is not UTF-8, so it is read as Windows-1252; if it is in another encoding, save it as UTF-8")
		}
		d.sawOther = true
		raw, _ = charmap.Windows1252.NewDecoder().Bytes(raw) // every byte has a meaning
	}
	if d.sawUTF8 && d.sawOther {
		return nil, errMixedEncodings
	}
	return raw, nil
}

// wideEncoding tells UTF-16 by its byte order mark, or by the zeros beside its first two characters. Else it is nil.
func wideEncoding(head []byte) encoding.Encoding {
	ascii := func(at int) bool { return len(head) >= 4 && head[at] >= '\t' && head[at] < 0x80 && head[at^1] == 0 }
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")), ascii(0) && ascii(2):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(head, []byte("\xfe\xff")), ascii(1) && ascii(3):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// endsLinesWithCR is true of text whose first line ends as on an old Macintosh.
func endsLinesWithCR(head []byte) bool {
	at := bytes.IndexAny(head, "\r\n")
	return at >= 0 && at+1 < len(head) && head[at] == '\r' && head[at+1] != '\n' && !bytes.HasPrefix(head[at+1:], []byte("\r\n"))
}

// A lineFeeder turns carriage returns into line feeds.
type lineFeeder struct{ io.Reader }

func (r lineFeeder) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
