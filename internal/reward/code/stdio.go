package code

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

// runStdinCase runs the program on the next input, and compares what it prints.
func (c *Checker) runStdinCase(program string, tests *Tests, result *Result) error {
	command, err := c.programCommand(program, "main")
	if err != nil {
		return err
	}
	command.Stdin = caseText(tests.Inputs[result.ran])
	command.Limits.Output += int64(len(startedLine))
	run, err := sandbox.Run(command)
	if err != nil {
		return err
	}
	if err := checkStarted(run); err != nil {
		return err
	}
	if run.Exceeded == sandbox.Time {
		result.timeouts++
	}
	if !run.Succeeded() {
		result.record(describeExit(run))
		return nil
	}
	printed := string(run.Stdout[len(startedLine):])
	result.record(difference(printed, caseText(tests.Outputs[result.ran]), c.Tolerance))
	return nil
}

// difference describes the first line in which two outputs differ, or is empty. Blank lines and the
// amount of space between words do not count.
func difference(got, want string, tolerance float64) string {
	same := func(got, want string) bool { return got == want || withinTolerance(got, want, tolerance) }
	gotLines := nonBlankLines(got)
	wantLines := nonBlankLines(want)
	for i := range max(len(gotLines), len(wantLines)) {
		switch {
		case i == len(gotLines):
			return fmt.Sprintf("the output ends before %q", clip(wantLines[i], maxQuotedText))
		case i == len(wantLines):
			return fmt.Sprintf("the output goes on with %q", clip(gotLines[i], maxQuotedText))
		case !slices.EqualFunc(strings.Fields(gotLines[i]), strings.Fields(wantLines[i]), same):
			return fmt.Sprintf("it printed %q, not %q",
				clip(gotLines[i], maxQuotedText), clip(wantLines[i], maxQuotedText))
		}
	}
	return ""
}

func nonBlankLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

var decimal = regexp.MustCompile(`^[-+]?\d*\.?\d+([eE][-+]?\d+)?$`)

// withinTolerance compares two words as decimals. An expected integer must be exact, whatever the tolerance.
func withinTolerance(got, want string, tolerance float64) bool {
	if tolerance == 0 || !strings.Contains(want, ".") || !decimal.MatchString(got) || !decimal.MatchString(want) {
		return false
	}
	x, gotErr := strconv.ParseFloat(got, 64)
	y, wantErr := strconv.ParseFloat(want, 64)
	return gotErr == nil && wantErr == nil && math.Abs(x-y) <= tolerance*max(1, math.Abs(y))
}
