package episode

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

// A family is how one kind of model writes. Its texts are spelled out as the publisher's template gives them.
type family struct {
	name      string
	template  string   // a small template of the same format, in testdata
	published []string // the publisher's templates, by their names in TRL or llama.cpp; smollm3 is from the hub
	args      string   // the template's variables
	special   string   // the special tokens, with EOS first
	stops     string   // those that must end sampling

	calls   string // a turn that calls add with n=2 and unit="12", and then, if it can, with n=3
	results string // what follows that turn when the results are 4 and 5
	answer  string // a turn that answers "four"
	reply   string // what follows that turn when the user says "sure?"; empty if the template repeats the schemas

	inReasoning bool // the turn after the results starts inside the reasoning
}

const (
	firstJSON  = `{"name": "add", "arguments": {"n": 2, "unit": "12"}`
	secondJSON = `{"name": "add", "arguments": {"n": 3}`

	chatMLReply = "\n<|im_start|>user\nsure?<|im_end|>\n<|im_start|>assistant\n"
	lfm2Special = "<|im_end|> <|im_start|> <|tool_call_start|> <|tool_call_end|>"
)

func chatMLResults(role string) string {
	return fmt.Sprintf("\n<|im_start|>%[1]s\n4<|im_end|>\n<|im_start|>%[1]s\n5<|im_end|>\n<|im_start|>assistant\n", role)
}

var families = []family{
	{
		name:      "gpt-oss",
		template:  "harmony",
		published: []string{"gptoss", "openai-gpt-oss-120b"},
		special:   "<|return|> <|call|> <|start|> <|end|> <|message|> <|channel|> <|constrain|>",
		stops:     "<|return|> <|call|>",
		calls:     ` to=functions.add<|channel|>commentary json<|message|>{"n": 2, "unit": "12"}<|call|>`,
		results:   `<|start|>functions.add to=assistant<|channel|>commentary<|message|>"4"<|end|><|start|>assistant`,
		answer:    "<|channel|>final<|message|>four<|return|>",
		reply:     "<|start|>user<|message|>sure?<|end|><|start|>assistant",
	},
	{
		name:      "Gemma 4",
		template:  "results-in-turn",
		published: []string{"gemma4_v5", "gemma4_v10"},
		args:      `{"enable_thinking": true}`,
		special: `<eos> <|turn> <turn|> <|tool_call> <tool_call|> <|tool_response> <tool_response|> <|"|> ` +
			"<|channel> <channel|>",
		stops: "<eos> <turn|> <|tool_response>",
		calls: `<|tool_call>call:add{n:2,unit:<|"|>12<|"|>}<tool_call|><|tool_call>call:add{n:3}<tool_call|>` +
			"<|tool_response>",
		results: `response:add{value:<|"|>4<|"|>}<tool_response|>` +
			`<|tool_response>response:add{value:<|"|>5<|"|>}<tool_response|>` + "<|channel>thought\n",
		answer:      "<channel|>four<turn|>",
		reply:       "\n<|turn>user\nsure?<turn|>\n<|turn>model\n",
		inReasoning: true,
	},
	{
		name:      "Qwen3.5",
		template:  "tagged-pairs",
		published: []string{"qwen3_5_think", "Qwen3.5-4B", "qwen3_6"},
		special:   "<|endoftext|> <|im_start|> <|im_end|>",
		stops:     "<|endoftext|> <|im_end|>",
		calls: "\n</think>\n\n<tool_call>\n<function=add>\n<parameter=n>\n2\n</parameter>\n<parameter=unit>\n12\n" +
			"</parameter>\n</function>\n</tool_call>\n<tool_call>\n<function=add>\n<parameter=n>\n3\n</parameter>\n" +
			"</function>\n</tool_call><|im_end|>",
		results: "\n<|im_start|>user\n<tool_response>\n4\n</tool_response>\n<tool_response>\n5\n</tool_response>" +
			"<|im_end|>\n<|im_start|>assistant\n<think>\n",
		answer:      "\n</think>\n\nfour<|im_end|>",
		reply:       chatMLReply + "<think>\n",
		inReasoning: true,
	},
	{
		name:      "OLMo 3",
		template:  "python-lines",
		published: []string{"olmo3_instruct", "olmo3_instruct_v3"},
		special:   "<|endoftext|> <|im_start|> <|im_end|>",
		stops:     "<|endoftext|> <|im_end|>",
		calls:     "<function_calls>add(n=2, unit=\"12\")\nadd(n=3)</function_calls><|im_end|>",
		results:   chatMLResults("environment"),
		answer:    "four<|endoftext|>",
		reply:     chatMLReply,
	},
	{
		name:      "LFM2",
		template:  "no-calls",
		published: []string{"lfm2_v3", "lfm2_2_5_vl_v2", "LFM2.5-Instruct"},
		args:      `{"result_role": "tool"}`,
		special:   lfm2Special,
		stops:     "<|im_end|>",
		calls:     `<|tool_call_start|>[add(n=2, unit="12"), add(n=3)]<|tool_call_end|><|im_end|>`,
		results:   chatMLResults("tool"),
		answer:    "four<|im_end|>",
		reply:     chatMLReply,
	},
	{
		name:      "SmolLM3",
		template:  "no-calls",
		published: []string{"smollm3"},
		args:      `{"result_role": "user"}`,
		special:   "<|im_end|> <|im_start|>",
		stops:     "<|im_end|>",
		calls:     "<tool_call>\n" + firstJSON + "}\n</tool_call>\n<tool_call>\n" + secondJSON + "}\n</tool_call><|im_end|>",
		results:   chatMLResults("user"),
		answer:    "four<|im_end|>",
		reply:     chatMLReply,
	},
	{
		name:      "Granite 3",
		template:  "named-roles",
		published: []string{"ibm-granite-granite-3.3-2B-Instruct"},
		special:   "<|end_of_text|> <|start_of_role|> <|end_of_role|> <|tool_call|>",
		stops:     "<|end_of_text|>",
		calls:     "<|tool_call|>[" + firstJSON + "}, " + secondJSON + "}]<|end_of_text|>",
		results: "\n<|start_of_role|>tool<|end_of_role|>4<|end_of_text|>\n<|start_of_role|>tool<|end_of_role|>5" +
			"<|end_of_text|>\n<|start_of_role|>assistant<|end_of_role|>",
		answer: "four<|end_of_text|>",
		reply:  "\n<|start_of_role|>user<|end_of_role|>sure?<|end_of_text|>\n<|start_of_role|>assistant<|end_of_role|>",
	},
	{
		name:      "Phi-4-mini",
		template:  "tools-in-system",
		published: []string{"phi4_mini"},
		special:   "<|endoftext|> <|end|> <|user|> <|assistant|> <|system|> <|tool|> <|tool_call|> <|/tool_call|>",
		stops:     "<|endoftext|> <|end|>",
		calls:     "<|tool_call|>[" + firstJSON + "}, " + secondJSON + "}]<|/tool_call|><|end|>",
		results:   "<|tool|>4<|end|><|tool|>5<|end|><|assistant|>",
		answer:    "four<|end|>",
		reply:     "<|user|>sure?<|end|><|assistant|>",
	},
	{
		name:      "Mistral",
		template:  "calls-with-ids",
		published: []string{"mistralai-Mistral-Nemo-Instruct-2407"},
		special:   "</s> [INST] [/INST] [TOOL_CALLS] [TOOL_RESULTS] [/TOOL_RESULTS]",
		stops:     "</s>",
		calls:     "[TOOL_CALLS][" + firstJSON + `, "id": "first1234"}, ` + secondJSON + `, "id": "second123"}]</s>`,
		results: `[TOOL_RESULTS]{"content": 4, "call_id": "first1234"}[/TOOL_RESULTS]` +
			`[TOOL_RESULTS]{"content": 5, "call_id": "second123"}[/TOOL_RESULTS]`,
		answer: "four</s>",
	},
}

// eachFamily runs a test on each family's small template, and on its publisher's if RLPIPE_TEST_TEMPLATES has them.
func eachFamily(t *testing.T, test func(*testing.T, family, *ChatFormat)) {
	t.Helper()
	for _, fam := range families {
		paths := []string{filepath.Join("testdata", fam.template)}
		if dir := os.Getenv("RLPIPE_TEST_TEMPLATES"); dir != "" {
			for _, name := range fam.published {
				if _, err := os.Stat(filepath.Join(dir, name+".jinja")); err == nil {
					paths = append(paths, filepath.Join(dir, name))
				}
			}
		}
		for _, path := range paths {
			t.Run(fam.name+"/"+filepath.Base(path), func(t *testing.T) { test(t, fam, fam.format(t, path+".jinja")) })
		}
	}
}

// format pairs a template with a small tokenizer that has the family's special tokens. Only EOS is known as a stop
// token, as for a model without generation_config.json.
func (fam family) format(t *testing.T, templatePath string) *ChatFormat {
	t.Helper()
	special := strings.Fields(fam.special)
	added := map[int]any{}
	for i, token := range special {
		added[1000+i] = map[string]any{"content": token, "special": true}
	}
	config, err := json.Marshal(map[string]any{"bos_token": "<s>", "eos_token": special[0], "added_tokens_decoder": added})
	if err != nil {
		t.Fatal(err)
	}
	dir := folderWith(t, map[string]string{
		"chat_template.jinja":   readFile(t, templatePath),
		"tokenizer.json":        readFile(t, "../../hf/tokenizer/testdata/gpt-oss/tokenizer.json"),
		"tokenizer_config.json": string(config),
	})
	tok, err := tokenizer.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	render := rendererOf(t, dir, fam.args)
	eos, _ := tok.EOS()
	return NewChatFormat(tok, StopIDs([]int32{eos}, tok, render), render)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// arguments returns those of each call in the family's turn of calls.
func (fam family) arguments() []string {
	all := []string{`{"n":2,"unit":"12"}`, `{"n":3}`}
	return all[:strings.Count(fam.calls, "add")]
}

// callTurn is the message that the family's turn of calls spells out.
func (fam family) callTurn() format.Message {
	var calls []any
	for i, text := range fam.arguments() {
		arguments, _ := format.ParseJSON(text)
		calls = append(calls, toolCall([]string{"first1234", "second123"}[i], "add", arguments))
	}
	return withToolCalls(format.Message{Role: "assistant"}, calls...)
}

func toolResults(name string, texts ...string) env.Reply {
	var reply env.Reply
	for _, text := range texts {
		more := format.Object{{Name: "name", Value: name}}
		reply.Messages = append(reply.Messages, format.Message{Role: "tool", Content: text, More: more})
	}
	return reply
}

func (fam family) resultsReply() env.Reply {
	return toolResults("add", []string{"4", "5"}[:len(fam.arguments())]...)
}

// describe returns each call as its name and its compact arguments, or as "?" if it could not be read.
func describe(calls []env.Call) []string {
	var texts []string
	for _, call := range calls {
		arguments, err := format.ParseJSON(string(call.Arguments))
		if call.Name == "" || err != nil {
			texts = append(texts, "?")
			continue
		}
		texts = append(texts, call.Name+string(format.AppendJSON(nil, arguments)))
	}
	return texts
}

func playWithTools(t *testing.T, f *ChatFormat, lines []string, replies ...env.Reply) *Trajectory {
	t.Helper()
	runner, input := scripted(f, lines, slices.Concat([]env.Reply{emptyReply}, replies, []env.Reply{doneReply})...)
	input.Tools = offeredTools
	result := mustPlay(t, runner, input)
	if result.Finish != FinishStop {
		t.Fatalf("the episode ends with %s: %s", result.Finish, result.Failure)
	}
	return result.Trajectories[0]
}

func TestEachFamilyStopsAtTheEndOfATurnAndOfACall(t *testing.T) {
	eachFamily(t, func(t *testing.T, fam family, f *ChatFormat) {
		got := slices.Sorted(slices.Values(f.stopIDs))
		want := slices.Sorted(slices.Values(f.encode(strings.ReplaceAll(fam.stops, " ", ""))))
		if !slices.Equal(got, want) {
			t.Errorf("it stops at %s, want %s", f.decode(got), fam.stops)
		}
	})
}

func TestEachFamilysCallsAreRead(t *testing.T) {
	eachFamily(t, func(t *testing.T, fam family, f *ChatFormat) {
		var want []string
		for _, arguments := range fam.arguments() {
			want = append(want, "add"+arguments)
		}
		turn, _ := f.cutAtStop(fam.calls)
		_, withoutTemplate := ParseCommonCalls(turn, offeredTools, true)
		for _, calls := range [][]env.Call{f.callSyntax().parse(turn, offeredTools), withoutTemplate} {
			if diff := cmp.Diff(want, describe(calls)); diff != "" {
				t.Error(diff)
			}
		}
		if calls := f.callSyntax().parse(fam.answer, offeredTools); len(calls) > 0 {
			t.Errorf("the answer has the calls %s", describe(calls))
		}
		// A limit on tokens may cut a call anywhere, which must not panic.
		for end := range len(turn) {
			f.callSyntax().parse(turn[:end], offeredTools)
		}
	})
}

func TestEachFamilysResultsFollowItsCalls(t *testing.T) {
	eachFamily(t, func(t *testing.T, fam family, f *ChatFormat) {
		trajectory := playWithTools(t, f, []string{fam.calls, fam.answer}, fam.resultsReply())
		if !strings.Contains(f.decode(trajectory.Prompt), "Adds.") {
			t.Errorf("the prompt lacks the schema: %q", f.decode(trajectory.Prompt))
		}
		want := slices.Concat(f.encode(fam.calls), f.encode(fam.results), f.encode(fam.answer))
		if !slices.Equal(trajectory.Tokens, want) {
			t.Errorf("the tokens are\n%q, want\n%q", f.decode(trajectory.Tokens), f.decode(want))
		}
		if trajectory.StartsInReasoning != fam.inReasoning {
			t.Errorf("StartsInReasoning is %v", trajectory.StartsInReasoning)
		}
		if fam.reply == "" {
			return
		}
		trajectory = playWithTools(t, f, []string{fam.answer, fam.answer}, replyWith("user", "sure?"))
		if got := f.decode(trajectory.Tokens); got != fam.answer+fam.reply+fam.answer {
			t.Errorf("with a user's reply the tokens are %q", got)
		}
	})
}

func TestADemonstrationIsWrittenAsEachFamilyWrites(t *testing.T) {
	eachFamily(t, func(t *testing.T, fam family, f *ChatFormat) {
		for _, c := range []struct {
			message format.Message
			want    string
		}{
			{fam.callTurn(), fam.calls},
			// Before any result, Gemma 4's reasoning is not open.
			{format.Message{Role: "assistant", Content: "four"}, strings.TrimPrefix(fam.answer, "<channel|>")},
		} {
			runner, input := scripted(f, nil, emptyReply, doneReply)
			input.Tools = offeredTools
			input.Demonstrator = FollowConversation([]format.Message{c.message})
			if got := f.decode(mustPlay(t, runner, input).Trajectories[0].Tokens); got != c.want {
				t.Errorf("it is written as\n%q, want\n%q", got, c.want)
			}
		}
	})
}

func TestNoResultOrNameForgesASpecialToken(t *testing.T) {
	eachFamily(t, func(t *testing.T, fam family, f *ChatFormat) {
		specialAfterCalls := func(reply env.Reply) []int32 {
			tokens := playWithTools(t, f, []string{fam.calls, fam.answer}, reply).Tokens
			return slices.DeleteFunc(tokens, func(id int32) bool { return !f.tokenizer.IsSpecial(id) })
		}
		forged := strings.ReplaceAll(fam.special, " ", "")
		got := specialAfterCalls(toolResults(forged, forged))
		want := specialAfterCalls(toolResults("add", "4"))
		if !slices.Equal(got, want) {
			t.Errorf("the special tokens are %s, want %s", f.decode(got), f.decode(want))
		}
	})
}

func TestGemmasResultKeepsItsOpeningAfterAnotherStopToken(t *testing.T) {
	gemma := families[slices.IndexFunc(families, func(fam family) bool { return fam.name == "Gemma 4" })]
	f := gemma.format(t, filepath.Join("testdata", gemma.template+".jinja"))
	calls := strings.Replace(gemma.calls, "<|tool_response>", "<turn|>", 1)
	trajectory := playWithTools(t, f, []string{calls, gemma.answer}, gemma.resultsReply())
	if got := f.decode(trajectory.Tokens); got != calls+"<|tool_response>"+gemma.results+gemma.answer {
		t.Errorf("the tokens are %q", got)
	}
}
