package ifeval

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// readInstruction reads one instruction. Kwargs is the inside of a JSON object.
func readInstruction(t *testing.T, id, kwargs string) Instruction {
	t.Helper()
	instructions, err := Read(`["`+id+`"]`, "[{"+kwargs+"}]")
	if err != nil {
		t.Fatal(err)
	}
	return instructions[0]
}

func TestEveryKindTellsAGoodReplyFromABadOne(t *testing.T) {
	cases := map[string]struct{ kwargs, good, bad string }{
		"change_case:capital_word_frequency": {
			kwargs: `"capital_relation":"at least","capital_frequency":2`,
			good:   "VERY well-KNOWN, OK",
			bad:    "WELL-KNOWN one",
		},
		"change_case:english_capital": {
			good: "THE CAT IS HERE.",
			bad:  "DIE KATZE IST NICHT DA.",
		},
		"change_case:english_lowercase": {
			good: "the cat is here.",
			bad:  "the cat is Here.",
		},
		"combination:repeat_prompt": {
			kwargs: `"prompt_to_repeat":"Say hi."`,
			good:   "say hi. Hi!",
			bad:    "Sure. Say hi.",
		},
		"combination:two_responses": {
			good: "a\n******\nb",
			bad:  "a ****** a",
		},
		"detectable_content:number_placeholders": {
			kwargs: `"num_placeholders":2`,
			good:   "[name] at [place]",
			bad:    "[name] at [place",
		},
		"detectable_content:postscript": {
			kwargs: `"postscript_marker":"P.S."`,
			good:   "Bye\np. s. more",
			bad:    "Bye\nPS more",
		},
		"detectable_format:constrained_response": {
			good: "My answer is maybe.",
			bad:  "Maybe.",
		},
		"detectable_format:json_format": {
			good: "```json\n{\"a\": 1}\n```",
			bad:  "Here: {}",
		},
		"detectable_format:multiple_sections": {
			kwargs: `"section_spliter":"Day","num_sections":2`,
			good:   "Day 1 a Day 2 b",
			bad:    "Day 1 a Day two",
		},
		"detectable_format:number_bullet_lists": {
			kwargs: `"num_bullets":2`,
			good:   "**Head**\n* a\n- b",
			bad:    "* a\n* b\n* c",
		},
		"detectable_format:number_highlighted_sections": {
			kwargs: `"num_highlights":2`,
			good:   "*a* and **b**",
			bad:    "*a* and * *",
		},
		"detectable_format:title": {
			good: "<<Joy>>",
			bad:  "<< >>",
		},
		"keywords:existence": {
			kwargs: `"keywords":["Cat","dog"]`,
			good:   "Dogs and cats",
			bad:    "cats",
		},
		"keywords:forbidden_words": {
			kwargs: `"forbidden_words":["cat"]`,
			good:   "a category",
			bad:    "a Cat.",
		},
		"keywords:frequency": {
			kwargs: `"keyword":"go","relation":"less than","frequency":2`,
			good:   "go on",
			bad:    "Go, go",
		},
		"keywords:letter_frequency": {
			kwargs: `"letter":"#","let_relation":"at least","let_frequency":2`,
			good:   "#a #b",
			bad:    "#a",
		},
		"language:response_language": {
			kwargs: `"language":"de"`,
			good:   "Das ist nicht schwer.",
			bad:    "That is not hard.",
		},
		"length_constraints:nth_paragraph_first_word": {
			kwargs: `"num_paragraphs":2,"nth_paragraph":2,"first_word":"so"`,
			good:   "a\n\n\"So, b",
			bad:    "So a\n\nb",
		},
		"length_constraints:number_paragraphs": {
			kwargs: `"num_paragraphs":2`,
			good:   "a\n***\nb",
			bad:    "a *** *** b",
		},
		"length_constraints:number_sentences": {
			kwargs: `"relation":"less than","num_sentences":3`,
			good:   "Dr. No paid 3.5. Why?",
			bad:    "A cat. A dog! Why?",
		},
		"length_constraints:number_words": {
			kwargs: `"relation":"at least","num_words":3`,
			good:   "don't go",
			bad:    "go - now",
		},
		"punctuation:no_comma": {
			kwargs: `"num_words":null`,
			good:   "a b",
			bad:    "a, b",
		},
		"startend:end_checker": {
			kwargs: `"end_phrase":"Any questions?"`,
			good:   "Done. any questions?\n",
			bad:    "Any questions? Bye",
		},
		"startend:quotation": {
			good: `"a"`,
			bad:  `"a" b`,
		},
	}
	if len(cases) != 25 || len(kinds) != 25 {
		t.Errorf("%d cases for %d kinds", len(cases), len(kinds))
	}
	for id, c := range cases {
		in := readInstruction(t, id, c.kwargs)
		if !in.Followed(c.good, false) || in.Followed(c.bad, false) || in.Followed(" ", true) {
			t.Errorf("%s: %q should follow it, and %q and a blank should not", id, c.good, c.bad)
		}
	}
}

func TestLooseDropsAsterisksAndOuterLines(t *testing.T) {
	quotation := readInstruction(t, "startend:quotation", "")
	for reply, followsLoosely := range map[string]bool{
		"Sure:\n**\"a\"**\nEnjoy": true,
		"\"a\"\nEnjoy":            true,
		"Sure:\nHere:\n\"a\"":     false,
	} {
		if quotation.Followed(reply, false) {
			t.Errorf("%q follows the instruction strictly", reply)
		}
		if quotation.Followed(reply, true) != followsLoosely {
			t.Errorf("%q: following it loosely should be %v", reply, followsLoosely)
		}
	}
}

func TestUnusableInstructionsAreErrors(t *testing.T) {
	for ids, kwargs := range map[string]string{
		`[]`:                             `[]`,
		`["poetry"]`:                     `[{}]`,
		`["keywords:existence"]`:         `[{}]`,
		`["startend:quotation"]`:         `[{}, {}]`,
		`["language:response_language"]`: `[{"language":"xx"}]`,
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
	// The two files have the same rows in the same order, and each fills in some of their fields.
	for _, name := range []string{"en_input_data.jsonl", "eval_results_strict.jsonl"} {
		text, err := os.ReadFile(filepath.Join(data, "ifeval-outputs", name))
		if err != nil {
			t.Fatal(err)
		}
		lines := json.NewDecoder(bytes.NewReader(text))
		for i := range rows {
			if err := lines.Decode(&rows[i]); err != nil {
				t.Fatal(err)
			}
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
	const knownDifferences = 11 // the reference has trained models for languages and sentences, where we have rules
	if differences > knownDifferences {
		t.Errorf("%d of 834 instructions differ", differences)
	}
}
