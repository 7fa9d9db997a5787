package formula

import "testing"

func TestCalculateComputesSumsAndProducts(t *testing.T) {
	for expression, want := range map[string]string{
		`\sum_{k=1}^{5} k`:           "15",
		`\prod_{k=1}^{4} k`:          "24",
		`\sum_{k=1}^{3} \frac{1}{k}`: "1.83333333333333",
	} {
		got, err := Calculate(expression)
		if err != nil || got != want {
			t.Errorf("%s gives %q, %v; want %s", expression, got, err, want)
		}
	}
}
