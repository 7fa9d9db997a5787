package episode

import (
	"slices"
	"strings"
	"testing"
)

func TestACallInsideAnyModelsReasoningIsNotMade(t *testing.T) {
	const (
		draft = `<tool_call>{"name": "draft", "arguments": {}}</tool_call>`
		meant = `<tool_call>{"name": "meant", "arguments": {}}</tool_call>`
		// The tag in this call's argument is only quoted, and closes nothing.
		quoting = `<tool_call>{"name": "meant", "arguments": {"code": "text.split('</think>')"}}</tool_call>`
	)
	for _, turn := range []string{
		"<think>" + draft + "</think>" + meant,
		draft + "</think>" + meant,
		"[THINK]" + draft + "[/THINK]" + meant,
		"<seed:think>" + draft + "</seed:think>" + meant,
		"◁think▷" + draft + "◁/think▷" + meant,
		"<think>The reasoning is never closed. " + meant,
		quoting,
	} {
		_, calls := ParseCommonCalls(turn, "", false)
		var names []string
		for _, call := range calls {
			names = append(names, call.Name)
		}
		if !slices.Equal(names, []string{"meant"}) {
			t.Errorf("%q calls %q", turn, names)
		}
	}
}

func TestAwkwardCallsAreReadOrRefused(t *testing.T) {
	const tools = `[{"function": {"name": "f", "parameters": {"properties": {"flag": {"type": "boolean"},
		"text": {"type": ["string", "null"]}, "other": {"anyOf": [{"type": "string"}, {"type": "null"}]},
		"list": {"type": "array"}}}}}]`
	python := &callSyntax{style: pythonCalls, opening: "<calls>"}
	gemma := &callSyntax{style: gemmaObject, opening: "<|tool_call>call:"}
	hermes := &callSyntax{style: jsonObject, opening: callOpen}
	pairs := inferCallSyntax("<call><f=zqName>\n<p=zqKeyA>\nzqValueA\n</p>\n<p=zqKeyB>\nzqValueB")
	mistral := inferCallSyntax(`[TOOL_CALLS]zqName[ARGS]{"zqKeyA": "zqValueA", "zqKeyB": "zqValueB"}`)
	gptOSS := &callSyntax{style: harmony}
	const thought = "<|channel|>analysis<|message|>I could say to=functions.g.<|end|><|start|>assistant"

	for _, c := range []struct {
		syntax     *callSyntax
		turn, want string
	}{
		{python, `<calls>[f(a='it\'s "é"\n', b=True, c=None, d=[1, (2.50, -3e2)], e={'k': false},), g()]`,
			`f{"a":"it's \"é\"\n","b":true,"c":null,"d":[1,[2.5,-300.0]],"e":{"k":false}} g{}`},
		{python, `<calls>f(code="""a("), b(")` + "\n" + `'\d'""", n=12345678901234567890123, x=.5)`,
			`f{"code":"a(\"), b(\")\n'\\d'","n":12345678901234567890123,"x":0.5}`},
		{python, `<calls>f(a="\ud83d\ude42 \xe9 <calls>g()")`, `f{"a":"🙂 é <calls>g()"}`},
		{python, `<calls>[{"name": "f", "arguments": {"a": 1}}]`, `f{"a":1}`},
		{python, `<calls>f(a=(-3), b=(3, ), c=(), d=("x,"))`, `f{"a":-3,"b":[3],"c":[],"d":"x,"}`},
		{python, `<calls>f(1)`, "?"},
		{python, `<calls>f(a=1+1)`, "?"},
		{python, `<calls>f(a=open("x"))`, "?"},
		{python, `<calls>f(a=inf)`, "?"},
		{python, `<calls>f(a='it's')`, "?"},
		{python, `<calls>f(a="cut`, "?"},
		{python, `<calls>f(a=` + strings.Repeat("[", 100_000), "?"},

		{gemma, `<|tool_call>call:f{a:<|"|>x,y:"z"}\n<|"|>,b:{c d:[1,<|"|><|"|>,null]},e:true}<tool_call|>`,
			`f{"a":"x,y:\"z\"}\\n","b":{"c d":[1,"",null]},"e":true}`},
		{gemma, "<|channel>thought\n<|tool_call>call:g{}<channel|><|tool_call>call:f{}<tool_call|>", "f{}"},
		{gemma, `<|tool_call>call:f{a:<|"|>cut`, "?"},
		{gemma, `<|tool_call>call:f{a:word}<tool_call|><|tool_call>call:g{}`, "? g{}"},

		{hermes, `<tool_call>{"name": "f", "arguments": {"a": "<tool_call>"}}</tool_call>`, `f{"a":"<tool_call>"}`},

		{pairs, "<call><f=f>\n<p=flag>\nTrue\n</p>\n<p=text>\n12\n</p>\n<p=other>\nNone\n</p>\n<p=list>\n['a']\n</p>",
			`f{"flag":true,"text":"12","other":null,"list":["a"]}`},
		{pairs, "<call><f=f>\n<p=other>\n\n <call><f=g>\n\n</p>\n<call><f=g>\n<p=n>\n1\n</p>",
			`f{"other":"\n <call><f=g>\n"} g{"n":"1"}`},
		{pairs, "<call><f=g>\n<call><f=g>\n<p=n>\n1\n</p>", `g{} g{"n":"1"}`},
		{pairs, "<call><f=f>\n<p=flag>\nTrue\n</p>\n<p=text>\ncut", "?"},
		{pairs, strings.Repeat("<call><f=f>\n<p=text>\n", 1000), "?"},

		{mistral, `[TOOL_CALLS]f[TOOL_CALLS]g[ARGS]{"a": "[TOOL_CALLS]"}`, `? g{"a":"[TOOL_CALLS]"}`},

		{gptOSS, thought + `<|channel|>commentary to=functions.f <|constrain|>json<|message|>{"a": "<|start|>"}`,
			`f{"a":"<|start|>"}`},
		{gptOSS, thought + ` to=functions.f<|channel|>commentary<|message|>{}`, "f{}"},
		{gptOSS, thought + "<|channel|>analysis to=python code<|message|>print(1)", "?"},
		{gptOSS, thought + "<|channel|>final<|message|>Write to=functions.f", ""},
	} {
		got := strings.Join(describe(c.syntax.parse(c.turn, tools)), " ")
		if got != c.want {
			t.Errorf("%.200q is read as\n%s, want\n%s", c.turn, got, c.want)
		}
	}
}
