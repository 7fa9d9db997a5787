package ifeval

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func one(t *testing.T, id, kwargs string) Instruction {
	t.Helper()
	read, err := Read(`["`+id+`"]`, "[{"+kwargs+"}]")
	if err != nil {
		t.Fatal(err)
	}
	return read[0]
}

func TestEveryKind(t *testing.T) {
	cases := map[string][3]string{ // kwargs, a reply that follows, and one that does not
		"change_case:capital_word_frequency":            {`"capital_relation":"at least","capital_frequency":2`, "VERY well-KNOWN, OK", "WELL-KNOWN one"},
		"change_case:english_capital":                   {``, "THE CAT IS HERE.", "DIE KATZE IST NICHT DA."},
		"change_case:english_lowercase":                 {``, "the cat is here.", "the cat is Here."},
		"combination:repeat_prompt":                     {`"prompt_to_repeat":"Say hi."`, "say hi. Hi!", "Sure. Say hi."},
		"combination:two_responses":                     {``, "a\n******\nb", "a ****** a"},
		"detectable_content:number_placeholders":        {`"num_placeholders":2`, "[name] at [place]", "[name] at [place"},
		"detectable_content:postscript":                 {`"postscript_marker":"P.S."`, "Bye\np. s. more", "Bye\nPS more"},
		"detectable_format:constrained_response":        {``, "My answer is maybe.", "Maybe."},
		"detectable_format:json_format":                 {``, "```json\n{\"a\": 1}\n```", "Here: {}"},
		"detectable_format:multiple_sections":           {`"section_spliter":"Day","num_sections":2`, "Day 1 a Day 2 b", "Day 1 a Day two"},
		"detectable_format:number_bullet_lists":         {`"num_bullets":2`, "**Head**\n* a\n- b", "* a\n* b\n* c"},
		"detectable_format:number_highlighted_sections": {`"num_highlights":2`, "*a* and **b**", "*a* and * *"},
		"detectable_format:title":                       {``, "<<Joy>>", "<< >>"},
		"keywords:existence":                            {`"keywords":["Cat","dog"]`, "Dogs and cats", "cats"},
		"keywords:forbidden_words":                      {`"forbidden_words":["cat"]`, "a category", "a Cat."},
		"keywords:frequency":                            {`"keyword":"go","relation":"less than","frequency":2`, "go on", "Go, go"},
		"keywords:letter_frequency":                     {`"letter":"#","let_relation":"at least","let_frequency":2`, "#a #b", "#a"},
		"language:response_language":                    {`"language":"de"`, "Das ist nicht schwer.", "That is not hard."},
		"length_constraints:nth_paragraph_first_word":   {`"num_paragraphs":2,"nth_paragraph":2,"first_word":"so"`, "a\n\n\"So, b", "So a\n\nb"},
		"length_constraints:number_paragraphs":          {`"num_paragraphs":2`, "a\n***\nb", "a *** *** b"},
		"length_constraints:number_sentences":           {`"relation":"less than","num_sentences":3`, "Dr. No paid 3.5. Why?", "A cat. A dog! Why?"},
		"length_constraints:number_words":               {`"relation":"at least","num_words":3`, "don't go", "go - now"},
		"punctuation:no_comma":                          {`"num_words":null`, "a b", "a, b"},
		"startend:end_checker":                          {`"end_phrase":"Any questions?"`, "Done. any questions?\n", "Any questions? Bye"},
		"startend:quotation":                            {``, `"a"`, `"a" b`},
	}
	if len(cases) != 25 || len(kinds) != 25 {
		t.Errorf("%d cases for %d kinds", len(cases), len(kinds))
	}
	for id, c := range cases {
		if in := one(t, id, c[0]); !in.Followed(c[1], false) || in.Followed(c[2], false) || in.Followed(" ", true) {
			t.Errorf("%s: %q should follow it, and %q and a blank should not", id, c[1], c[2])
		}
	}
}

func TestLooseDropsAsterisksAndOuterLines(t *testing.T) {
	in := one(t, "startend:quotation", "")
	for reply, loosely := range map[string]bool{"Sure:\n**\"a\"**\nEnjoy": true, "\"a\"\nEnjoy": true, "Sure:\nHere:\n\"a\"": false} {
		if in.Followed(reply, false) || in.Followed(reply, true) != loosely {
			t.Errorf("%q", reply)
		}
	}
}

func TestUnusableInstructionsAreErrors(t *testing.T) {
	for ids, kwargs := range map[string]string{
		`[]`: `[]`, `["poetry"]`: `[{}]`, `["keywords:existence"]`: `[{}]`, `["startend:quotation"]`: `[{}, {}]`, `["language:response_language"]`: `[{"language":"xx"}]`,
	} {
		if _, err := Read(ids, kwargs); err == nil {
			t.Errorf("%s with %s is accepted", ids, kwargs)
		}
	}
}

func TestAgreesWithTheReferenceChecker(t *testing.T) {
	data := os.Getenv("RLPIPE_TEST_DATA")
	if data == "" {
		t.Skip("set RLPIPE_TEST_DATA to a folder that holds ifeval-outputs")
	}
	var rows [541]struct {
		IDs      json.RawMessage `json:"instruction_id_list"`
		Kwargs   json.RawMessage
		Response string
		Follows  []bool `json:"follow_instruction_list"`
	}
	for _, name := range []string{"en_input_data.jsonl", "eval_results_strict.jsonl"} {
		text, err := os.ReadFile(filepath.Join(data, "ifeval-outputs", name))
		for i, lines := 0, json.NewDecoder(strings.NewReader(string(text))); err == nil && i < len(rows); i++ {
			err = lines.Decode(&rows[i])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	differences := 0
	for line, row := range rows {
		instructions, err := Read(string(row.IDs), string(row.Kwargs))
		if err != nil {
			t.Fatalf("line %d: %v", line+1, err)
		}
		for i, in := range instructions {
			if in.Followed(row.Response, false) != row.Follows[i] {
				differences++
				t.Logf("line %d, %s: the reference says %v", line+1, in.ID, row.Follows[i])
			}
		}
	}
	if differences > 11 {
		t.Errorf("%d of 834 instructions differ", differences)
	}
}
