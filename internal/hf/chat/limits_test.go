package chat

import (
	"strings"
	"testing"
)

func TestEndlessTemplatesMeetALimit(t *testing.T) {
	for _, source := range []string{
		`{% for a in range(99999) %}{% for b in range(99999) if false %}{% endfor %}{% endfor %}`,
		`{% set s = 'x' * 99999 %}{% for a in s %}{% for b in s %}{% endfor %}{% endfor %}`,
	} {
		_, err := fromSource(t, source).Render([]byte(hello), nil, Options{})
		if err == nil || !strings.Contains(err.Error(), "the limit of 1000000 steps") {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestRangeIsPythons(t *testing.T) {
	const source = `{{ range(3) | list }}{{ range(2, 4) | list }}{{ range(5, -1, -2) | list }}{{ range(-1) | list }}`
	got, err := fromSource(t, source).Render([]byte(hello), nil, Options{})
	if err != nil || got != "[0, 1, 2][2, 3][5, 3, 1][]" {
		t.Errorf("got %q, %v", got, err)
	}
}
