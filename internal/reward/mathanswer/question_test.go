package mathanswer

import "testing"

func TestTheQuestionSettlesWhatAnswersLeaveOpen(t *testing.T) {
	for _, c := range []struct {
		question, gold, answer string
		want                   bool
	}{
		{"A ball falls for 3 s. How far?", "2", "2 m", true},
		{"A ball has mass $m$. Find its momentum.", "2", "2 m", false},
		{"A ball has mass m. Find its momentum.", "2 m", "2", false},
		{"What is the concentration?", "0.5", `0.5\text{ M}`, true},
		{"How many people, in millions?", "3", `3\text{ million}`, true},
		{"How many people?", "3", `3\text{ million}`, false},
		{"利润是多少万元？", "3", "3万元", true},
		{"List the roots in increasing order.", "1, 2, 3", "1, 2, 3", true},
		{"List the roots in increasing order.", "1, 2, 3", "3, 2, 1", false},
		{"Find the roots.", "1, 2, 3", "3, 2, 1", true},
		{"Find $a + b$.", "a+b=3", "3", true},
		{"Find all $n$ that work.", "2^k-1", "2^m-1", true},
		{"Name the angle.", `\theta`, `\eta`, false},
		{"Find the weight of a mass $m$.", "mg", "ma", false},
		{"Give the area of a circle by its radius.", `\pi r^2`, `\pi d^2`, false},
		{"Let $k$ and $m$ be given.", "2^k-1", "2^m-1", false},
		{"A circle has radius $n$.", `2\pi n`, `2\pi k`, false},
		{"Let $a$ and $b$ be given. Find $f$.", "f(x)=x+a", "f(x)=x+b", false},
		{"Let $k$ be given.", "2k+1", `2k+3, k\in\mathbb{Z}`, false},
		{"Let $k$ be given.", "2k", `\text{even numbers}`, false},
		{"Find all positive integers $n$.", `\text{all odd integers}`, `\text{all odd positive integers}`, true},
		{"Find all integers $n$.", `\text{all odd integers}`, `\text{all odd positive integers}`, false},
	} {
		if got, how := compare(parseAnswer(c.answer), parseAnswer(c.gold), c.question); got != c.want {
			t.Errorf("%s: %s against %s: %s", c.question, c.answer, c.gold, how)
		}
	}
}
