package mathanswer

import "testing"

func TestDigitsOfOtherScriptsBecomeASCII(t *testing.T) {
	for text, want := range map[string]string{
		"উত্তর ১৮": "উত্তর 18", "१८": "18", "١٬٢٠٠٫٥": "1,200.5", "۴۲": "42", "๑๙": "19",
		"３．５": "3.5", "𝟗𝟘": "90", "x² ½ 十": "x² ½ 十",
	} {
		if got := foldDigits(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestScaleWordsAreFoundAndApplied(t *testing.T) {
	for _, c := range []struct{ scale, after, value string }{
		{"万", "元", "30000"}, {"千万", "", "30000000"}, {" million", " people", "3000000"}, {" Millionen", ".", "3000000"},
		{" тысячи", "", "3000"}, {" lakh", "", "300000"}, {" bn", "", "3000000000"}, {" hundred thousand", "", "300000"},
		{" per cent", "", "3"}, {" squared", "", "9"}, {" factorial", "", "6"}, {" миллиардов", "", "3000000000"},
		{"", " millionaires", "3"}, {"", " miles", "3"}, {"", "千米", "3"}, {"", "", "3"},
	} {
		if got := scaleWordAt(c.scale + c.after); got != len(c.scale) {
			t.Errorf("%q: length %d, want %d", c.scale+c.after, got, len(c.scale))
		}
		if got := parseQuantity("3" + c.scale); got == nil || got.value.RatString() != c.value {
			t.Errorf("3%s is %v, want %s", c.scale, got, c.value)
		}
	}
	for spelling := range suffixes() {
		if scaleWordAt(" "+spelling) != 1+len(spelling) {
			t.Errorf("%q is not found", spelling)
		}
	}
}

func TestWhichAnswersAreReadable(t *testing.T) {
	for answer, want := range map[string]bool{
		"42": true, `\sqrt{2}+x`: true, "(C)": true, "4:30 p.m.": true, "Paris": true, "2031-04-09": true,
		"13 or 14":       true,
		"all odd primes": true, "no solution": true,
		"": false, "dog saw cat": false, "the second player has a way to win": false, `\int_0^1 f`: false,
	} {
		if got := isParsable(parseAnswer(answer)); got != want {
			t.Errorf("%q: got %v", answer, got)
		}
	}
}
