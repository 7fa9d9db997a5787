package format_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rlpipe/rlpipe/format"
)

func TestTablesAreTheSameFromASlowPipe(t *testing.T) {
	for text, want := range map[string]string{
		"word,kind\ncat,noun\nrun,verb\ninput,output\ndog,noun\n": `{"word":"cat","kind":"noun"}` +
			`{"word":"run","kind":"verb"}{"word":"input","kind":"output"}{"word":"dog","kind":"noun"}`,
		"word,kind\ncat,noun\n\ninput,verb\n":        `{"word":"cat","kind":"noun"}{"word":"input","kind":"verb"}`,
		"Words\nword,kind\ninput,output\n":           `{"word":"input","kind":"output"}`,
		",word\na,cat\n":                             `{"column_1":"a","word":"cat"}`,
		"My quiz\n\nquestion\nWhy?\n":                `{"question":"Why?"}`,
		"Quiz\nBy,me\n\nid,question,answer\n1,q,a\n": `{"id":1,"question":"q","answer":"a"}`,
		"question,level\nq,1\nr,hard\n":              `{"question":"q","level":"1"}{"question":"r","level":"hard"}`,
		"question,answer\nA 5\" nail,\"a,b\"\n":      `{"question":"A 5\" nail","answer":"a,b"}`,
		"question\tlevel\tanswer\nq\t\ta\n":          `{"question":"q","answer":"a"}`,
		"question,answer\r\r\nq,a\r\r\n":             `{"question":"q","answer":"a"}`,
		"question,answer\n\"a\r\nb\",c\n":            `{"question":"a\nb","answer":"c"}`,
	} {
		for _, r := range atOnceAndByteByByte(text) {
			batches, err := drain(format.NewReader(r, "in"))
			if err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			equal(t, strings.ReplaceAll(lines(format.Concat(batches...)), "\n", ""), want)
		}
	}
}

func TestAmbiguousTablesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"word,kind\ncat,noun\n\ninput,output\n":    "line 4 may be the header",
		"question,answer\rq,a\r":                   "lone carriage return",
		"question\nq\rr\n":                         "line 2: a line ends in a lone carriage return",
		"question,answer\n5\" nail,\"Hi\" there\n": "line 2: a cell goes on after its closing quote",
	} {
		_, err := tryRead([]byte(text))
		wantError(t, err, want)
	}
}

func TestNoEncodingIsGuessed(t *testing.T) {
	unmarked := func(order unicode.Endianness, text string) string {
		wide, err := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String(text)
		check(t, err)
		return wide
	}
	for text, line := range map[string]string{
		"{\"q\":\"café \x92\"}\n":                      "line 1",
		"[\n{\"q\":\"a\",\n\"r\":\"caf\xe9\"}]":        "line 3",
		"{\"q\":1}\n\xa0{\"q\":2}\n":                   "line 2",
		"question,answer\ntea,1\ncafé \x92,2\n":        "line 3",
		"question,answer\n\"tea\ncaf\xe9\",2\n":        "line 3",
		"question,r\xe9ponse\n":                        "line 1",
		unmarked(unicode.LittleEndian, `{"q":"a"}`):    "line 1",
		unmarked(unicode.BigEndian, "question\ntea\n"): "line 1",
		"\xff\xfe\x00\x00q\x00\x00\x00\n\x00\x00\x00":  "line 1",
	} {
		_, err := tryRead([]byte(text))
		wantError(t, err, line, "not UTF-8", "iconv")
	}
}

func TestUntidyTablesGiveTheCleanRows(t *testing.T) {
	const clean = "question,answer\nCafé?,12345678901234567890123\nanswer,7\n"
	wide, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	check(t, err)
	semicolons := strings.ReplaceAll(clean, ",", ";")
	for text, note := range map[string]string{
		clean:                           "",
		wide:                            "",
		"sep=;\r\n" + semicolons:        "",
		"Quiz, week 3\n\n" + semicolons: "line 3",
		"\n\nSums,\n" + clean:           "line 4",
	} {
		reader := format.NewReader(strings.NewReader(text), "in")
		batches, err := drain(reader)
		notes := strings.Join(reader.Notes(), "")
		if err != nil || !strings.Contains(notes, note) || (note == "" && notes != "") {
			t.Fatalf("%q: %v, with the notes %q", text, err, notes)
		}
		want := jsonLines(`{"question":"Café?","answer":"12345678901234567890123"}`, `{"question":"answer","answer":"7"}`)
		equal(t, lines(format.Concat(batches...)), want)
	}
	// Unusual names are no title, even above a cell that could be a name.
	equal(t, lines(read(t, "q,a\nhello,answer\n")), `{"q":"hello","a":"answer"}`+"\n")
	equal(t, lines(read(t, "My quiz\nq,a\nhello,7\n")), `{"q":"hello","a":7}`+"\n")
}

func TestSpacesAfterSeparatorsGoByTheHeader(t *testing.T) {
	equal(t, lines(read(t, "q, a\nx, \"y,\n z\"\nv, w\n")), `{"q":"x","a":"y,\n z"}`+"\n"+`{"q":"v","a":"w"}`+"\n")
	equal(t, lines(read(t, "q,a\nv, w\n")), `{"q":"v","a":" w"}`+"\n")
}
