package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

// runTestParts returns the report, and whether the check passed.
func runTestParts(t *testing.T, adjust func(*check), parts ...part) (report string, passed bool) {
	t.Helper()
	t.Setenv("OUT", t.TempDir())
	c := mt.Must(newCheck(choice{device: "cpu", parts: parts}))(t)
	defer c.close()
	c.report = c.files[0]
	adjust(c)
	passed = c.runParts(t.Context())
	return string(mt.Must(os.ReadFile(filepath.Join(c.out, reportFile)))(t)), passed
}

func shellPart(name string, scripts ...string) part {
	return part{name: name, run: func(c *check, ctx context.Context) {
		for _, script := range scripts {
			c.step(ctx, "a step", "bash", "-c", script)
		}
	}}
}

func wantInOrder(t *testing.T, text string, wanted ...string) {
	t.Helper()
	rest := text
	for _, want := range wanted {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing, or out of order, in:\n%s", want, text)
		}
	}
}

func TestACrashOrAHangHidesNothingElse(t *testing.T) {
	// The pipeline would write to the report later, if any of its processes outlived the step.
	hang := `echo so far; sleep 60 | (sleep 2; echo survived)`
	report, passed := runTestParts(t, func(c *check) { c.stepLimit = time.Second },
		shellPart("first", `echo the cause >&2; kill -SEGV $$`, hang, `echo third step`),
		shellPart("second", `echo next part`))
	wantInOrder(t, report, "FAIL a step: signal: segmentation fault", "| the cause",
		"so far", "the step's time ran out", "third step", "first FAILED", "next part", "second passed", "FAILED in first;")
	if passed || strings.Contains(report, "survived") {
		t.Errorf("passed is %v, with the report:\n%s", passed, report)
	}
}

func TestAPartEndsAtItsLimitAndNamesWhatDidNotRun(t *testing.T) {
	report, _ := runTestParts(t, func(c *check) { c.partLimit = 100 * time.Millisecond },
		shellPart("slow", `sleep 60`, `echo too late`))
	wantInOrder(t, report, "the part's time ran out", "the part's time ran out", "slow FAILED")
	if strings.Contains(report, "too late") {
		t.Errorf("a step began after the limit:\n%s", report)
	}
}

func TestOnlyAKernelThatCrashesIsTurnedOff(t *testing.T) {
	const crashesInProjection = "#!/bin/bash\n[[ $RLPIPE_KERNELS == *no-projection* ]] || kill -SEGV $$\n"
	t.Setenv("RLPIPE_KERNELS", "")
	root := t.TempDir()
	mt.Check(t, os.Mkdir(filepath.Join(root, "bin"), 0o777))
	mt.Check(t, os.WriteFile(filepath.Join(root, "bin", "gpucheck"), []byte(crashesInProjection), 0o777))
	onCrashingGPU := func(c *check) {
		c.root = root
		c.device = "cuda"
	}
	report, passed := runTestParts(t, onCrashingGPU,
		part{name: "probe", run: (*check).probeDevice}, shellPart("later", `echo "kernels: $RLPIPE_KERNELS."`))
	wantInOrder(t, report, "FAIL trying the device, with only the projection kernel", "kernels: no-projection.")
	if passed {
		t.Error("the check passed")
	}
}

func TestTheCommandLine(t *testing.T) {
	chosen := mt.Must(parseChoice([]string{"cuda:1", "train", "7B", "decode"}))(t)
	if chosen.small || len(chosen.parts) != 2 || chosen.parts[0].name != "train" || chosen.models[0] != "7B" {
		t.Errorf("got %+v", chosen)
	}
	chosen = mt.Must(parseChoice([]string{"cpu"}))(t)
	if !chosen.small || len(chosen.parts) != len(parts) {
		t.Errorf("got %+v", chosen)
	}
	_, err := parseChoice([]string{"decode"})
	mt.WantError(t, err, `"decode" is not a device`)
	_, err = parseChoice([]string{"cuda", "decod"})
	mt.WantError(t, err, `there is no part "decod"`)
}
