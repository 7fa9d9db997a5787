package format_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestBatchesAreImmutable(t *testing.T) {
	const text = `{"a":1,"reward":0.5}` + "\n\n" + `{"a":2,"m":{"x":{"y":"deep"}}}` + "\n"
	b := read(t, text)

	taken := b.Take([]int{1, 1, 0})
	equal(t, taken.Where(0), "in, line 3")
	equal(t, taken.Where(2), "in, line 1")
	equal(t, format.New(2).Where(1), "row 2")

	equal(t, format.Reward.Fill(b, 1).Names(), []string{"a", "reward", "m"})
	equal(t, b.Rename("m", "a").Names(), []string{"reward", "a"})
	joined := format.Concat(b.Slice(0, 1).Without("a", "none"), read(t, `{"z":true}`))
	equal(t, lines(joined), jsonLines(`{"reward":0.5}`, `{"z":true}`))

	copied, found := b.Copy("m.x.y", "a")
	equal(t, found, true)
	equal(t, []any{copied.Value("a", 0), copied.Value("a", 1)}, []any{nil, "deep"})
	_, found = b.Copy("m.x.z", "a")
	equal(t, found, false)

	equal(t, lines(b), strings.Replace(text, "\n\n", "\n", 1))
}

func TestAColumnsErrorNamesTheRowAndTheWayOut(t *testing.T) {
	b := read(t, `{"reward":1,"index":"abc","tokens":[1,4294967296],"step":1.5}`+"\n"+`{"reward":null}`)
	_, err := format.Advantage.Get(b)
	wantError(t, err, `in, line 1: no column "advantage"`, "advantage adds it",
		"--column advantage=THEIRS", "reward, index")
	_, err = format.Reward.Get(b)
	wantError(t, err, `in, line 2: "reward" has no value`)
	_, _, err = format.Index.Optional(b)
	wantError(t, err, `"index" must be a whole number of 32 bits, not "abc"`)
	_, _, err = format.Tokens.Optional(b)
	wantError(t, err, `"tokens" must be a list of whole numbers`)
	_, _, err = format.Step.Optional(b)
	wantError(t, err, "not 1.5")
	_, nulls, err := format.Keep.Optional(b)
	equal(t, []any{nulls, err}, []any{[]bool{true, true}, nil})
}

func TestNumbersAndEscapesAreReadExactly(t *testing.T) {
	b := read(t, `{"answer":27.0,"reward":NaN,"seed":9007199254740993,"correct":1,"logprobs":[null,-Infinity]}
		{"answer":123456789012345678901234567890,"reward":true,"seed":3.0,"correct":false,"logprobs":[]}`)
	equal(t, get(t, format.Answer, b), []string{"27", "123456789012345678901234567890"})
	equal(t, b.Value("answer", 1), any(json.Number("123456789012345678901234567890")))
	equal(t, get(t, format.Seed, b), []int64{9007199254740993, 3})
	equal(t, get(t, format.Correct, b), []bool{true, false})
	equal(t, fmt.Sprint(get(t, format.Reward, b)), "[NaN 1]")
	equal(t, fmt.Sprint(get(t, format.Logprobs, b)), "[[NaN -Inf] []]")
	written := format.AppendJSON(nil, []any{math.NaN(), math.Inf(1), 1e21, "\u2028\x00😀"})
	equal(t, string(written), `[NaN,Infinity,1e+21,"\u2028\u0000😀"]`)
	equal(t, read(t, `{"a":"\ud83d\ude00\ud83d \u00e9\/"}`).Value("a", 0), any("😀\ufffd é/"))
}

func TestDataSetMayReuseAKnownName(t *testing.T) {
	const verl = `{"prompt":[{"content":"hi","role":"user"}],"index":"a-1"}` + "\n"
	for _, f := range readable[:3] {
		b := roundTrip(t, f, read(t, verl))
		equal(t, lines(b), verl)
		turns := get(t, format.NewColumn[[]format.Message]("prompt"), b)
		equal(t, turns, [][]format.Message{{{Role: "user", Content: "hi"}}})
	}
}

func TestAPromptHasOneIDInEveryFormat(t *testing.T) {
	const text = `{"messages":[{"role":"user","content":"hi"}]}
		{"messages":[{"content":"hi","role":"user","name":null}],"group":7}
		{"prompt":"hi"}
		{"prompt":"hi","prompt_id":"p"}`
	// The first 16 digits of: printf '%s' PROMPT_AS_JSON | sha256sum
	const chat, raw = "b03d228fdf33e7c8", "b49177e05868b7af"
	for _, f := range readable {
		b := roundTrip(t, f, read(t, text))
		ids, err := format.PromptIDs(b)
		equal(t, []any{ids, err}, []any{[]string{chat, chat, raw, "p"}, nil})
		groups, err := format.Groups(b)
		equal(t, []any{groups, err}, []any{[]string{chat, "7", raw, "p"}, nil})
	}
	_, err := format.Groups(read(t, `{"reward":1}`))
	wantError(t, err, `line 1: no "group"`, "--column group=THEIRS")
}
