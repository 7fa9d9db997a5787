package dataset

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/data/template"
)

func TestTheFinalAnswerIsExtractedFromASolution(t *testing.T) {
	for solution, want := range map[string]string{
		"a\n#### -3 \n":                               "-3",
		"#### Step 1\nso \\boxed{4}":                  "4",
		`So $\boxed{4}$, and later also $\boxed{6}$.`: "4, 6",
		`\boxed{1} or rather \boxed {2^{3}}`:          "2^{3}",
		`$\boxed{\{1,2\}}$`:                           `\{1,2\}`,
		`$\boxed 9$.`:                                 "9",
		`\fbox{x}`:                                    "x",
		"cut\n\\boxed{1":                              "",
	} {
		got, _ := extractAnswer(solutionColumn, solution)
		if got != want {
			t.Errorf("%q: got %q, want %q", solution, got, want)
		}
	}
}

// MATH-500's authors took each answer from the same solutions, with their own code.
func TestBoxedAnswersAgreeWithMATH500(t *testing.T) {
	folder := os.Getenv("RLPIPE_TEST_DATA")
	if folder == "" {
		t.Skip("RLPIPE_TEST_DATA names no folder of public data")
	}
	file, err := os.Open(filepath.Join(folder, "math500", "test.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	data := readAll(t, file)
	rows, err := NewConverter(Config{Notef: t.Logf}).Convert(data.Without("answer"))
	if err != nil || rows.Len() != 500 {
		t.Fatal(err)
	}
	for i := range rows.Len() {
		got := rows.Value("answer", i)
		want := data.Value("answer", i)
		if got != want {
			t.Errorf("%s: got %q, want %q", data.Where(i), got, want)
		}
	}
}

func TestListsAndObjectsGetTheirGoldAndVerifier(t *testing.T) {
	const (
		dates     = `["14 December 1972","December 1972"]`
		testCases = `{"inputs":["1"],"outputs":["2"]}`
		searchR1  = `{"target":["Lima"]}`
		composed  = "exact + 0.1*format"
	)
	tests := []struct {
		stored   string
		config   Config
		answer   string
		verifier string
	}{
		{stored: `["UK","Britain","UK"]`, answer: `["UK","Britain"]`, verifier: aliasVerifier},
		{stored: `"['Lima', \"Peru's capital\"]"`, answer: `["Lima","Peru's capital"]`, verifier: aliasVerifier},
		{stored: dates, answer: dates, verifier: aliasVerifier},
		{stored: `[{"text":"hat","answer_start":3}]`, answer: "hat", verifier: aliasVerifier},
		{stored: `{"target":"Lima","numbers":null}`, answer: "Lima", verifier: aliasVerifier},
		{stored: `{"value":"<unk>","aliases":[]}`, answer: "", verifier: aliasVerifier},
		{stored: `["sqrt(2)","pi"]`, answer: "sqrt(2), pi"},
		{stored: `["x = 1","no more"]`, answer: "x = 1, no more"},
		{stored: `["A","C"]`, answer: "A, C"},
		{stored: `[4,4]`, answer: "[4,4]", verifier: sequenceVerifier},
		{stored: `[1.5,2]`, answer: "(1.5, 2)"},
		{stored: `[7]`, answer: "7"},
		{stored: `[[1,0],[0,1]]`, answer: "[[1,0],[0,1]]"},
		{stored: testCases, answer: testCases, verifier: codeVerifier},
		{stored: `{"target":5,"size":3}`, answer: `{"target":5,"size":3}`},

		// A verifier or a column that the user names gets the gold as it is, unless the form is meant for it.
		{stored: searchR1, config: Config{Verifier: "json"}, answer: searchR1, verifier: "json"},
		{stored: searchR1, config: Config{Verifier: composed}, answer: "Lima", verifier: composed},
		{stored: `"['ab', 'cd']"`, config: Config{UserColumns: []string{"answer"}}, answer: "['ab', 'cd']"},
		{stored: `"['ab']"`, config: Config{Verifier: "exact"}, answer: "['ab']", verifier: "exact"},
	}
	for _, test := range tests {
		t.Run(test.stored, func(t *testing.T) {
			rows, _ := mustConvert(t, `{"question":"Q","answer":`+test.stored+`}`, test.config)
			wantColumn(t, rows, "answer", test.answer)
			wantColumn(t, rows, "verifier", test.verifier)
		})
	}
}

func TestPythonLiteralsAreDecoded(t *testing.T) {
	tests := []struct{ python, want string }{
		{`['it\'s', "a\tb", '\xe9\u4e2d\U0001f600', '\\pi', '\sqrt']`, `["it's","a\tb","é中😀","\\pi","\\sqrt"]`},
		{"[ 1. -2.5e-03\n nan]", `[1,-0.0025,null]`},
		{`{'a': array([np.int64(3)]), 'b': None, 'c': {'d': True}}`, `{"a":[3],"b":null,"c":{"d":true}}`},
		{`{'a': array(['x'], dtype='<U1')}`, `{"a":["x"]}`},
	}
	for _, test := range tests {
		got := template.AsText(decodeLiteral(test.python))
		if got != test.want {
			t.Errorf("%s: got %s, want %s", test.python, got, test.want)
		}
	}
}

func TestTextThatIsNoLiteralStaysText(t *testing.T) {
	tooDeep := strings.Repeat("[", 1000)
	for _, text := range []string{"[a]", "[1, 2)", "{1, 2}", "['a'", "['a\\", "[1] or [2]", "[1 ... 9]", tooDeep} {
		got := decodeLiteral(text)
		if got != any(text) {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
