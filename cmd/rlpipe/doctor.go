package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

func doctorCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "doctor",
		Usage:       "say what this machine has and what is missing",
		UsageText:   "rlpipe doctor [--device DEVICE]",
		Description: "The exit status is 1 when sample could not run on the device.\n\nExample:\n  rlpipe doctor --device cuda:1",
		Flags: []urfave.Flag{
			&urfave.StringFlag{Name: "device", Value: "auto", Usage: "the `DEVICE` to try: auto, cpu, cuda or cuda:N", EnvVars: []string{"RLPIPE_DEVICE"}},
		},
		Action: doctor,
	}
}

func doctor(c *urfave.Context) error {
	if c.Args().Present() {
		return wrongUsage("doctor takes no arguments")
	}
	report := func(name string, check func() (string, error)) error {
		found, err := check()
		if err != nil {
			fmt.Fprintf(c.App.Writer, "missing  %-13s  %v\n", name, err)
		} else {
			fmt.Fprintf(c.App.Writer, "ok       %-13s  %s\n", name, found)
		}
		return err
	}
	type check struct {
		name string
		run  func() (string, error)
	}
	checks := []check{
		{"processor", describeProcessor},
		{"memory", describeMemory},
		{"stages", findStages},
		{"bash", findProgram("bash", "`rlpipe run` needs it")},
		{"python3", findProgram("python3", "only `verify --python` needs it")},
		{"pip", func() (string, error) {
			pip, err := plugin.Pip(c.Context)
			return strings.Join(pip, " "), err
		}},
		{"model cache", describeModelCache},
		{"CPU plugin", plugin.CPU.Path},
		{"NVIDIA driver", describeDriver},
	}
	if _, err := plugin.CUDA.Path(); err == nil || plugin.HasDriver() {
		checks = append(checks, check{"CUDA plugin", plugin.CUDA.Path})
	}
	if path := os.Getenv("RLPIPE_PLUGIN"); path != "" {
		checks = append(checks, check{"RLPIPE_PLUGIN", func() (string, error) {
			own, err := plugin.Find("auto")
			return own.Path, err
		}})
	}
	for _, check := range checks {
		_ = report(check.name, check.run) // only the device decides the exit status
	}
	if err := report("device", func() (string, error) { return tryDevice(c.Context, c.String("device")) }); err != nil {
		return fmt.Errorf("sample cannot run: %w", err)
	}
	return nil
}

// tryDevice has sample load the plugin, which this binary cannot do without cgo.
func tryDevice(ctx context.Context, device string) (string, error) {
	found, err := plugin.Find(device)
	if err != nil {
		return "", err
	}
	dir, err := binDir()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	sample := exec.CommandContext(ctx, filepath.Join(dir, "sample"), "--check-device", "--device", device)
	sample.WaitDelay = time.Second
	output, err := sample.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		// sample's own line comes last, after XLA's log; after a crash the first line says most.
		lines := strings.Split(strings.TrimSpace(string(exit.Stderr)), "\n")
		own := max(slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "sample:") }), 0)
		return "", fmt.Errorf("%s does not work (%w): %s", found.Path, cmp.Or(ctx.Err(), err), cmp.Or(lines[own], "no message"))
	} else if err != nil {
		return "", fmt.Errorf("%w: make builds it, with a C compiler", err)
	}
	return strings.TrimSpace(string(output)), nil
}

func findStages() (string, error) {
	dir, err := binDir()
	if err != nil {
		return "", err
	}
	var absent []string
	for _, stage := range stages {
		if _, err := exec.LookPath(filepath.Join(dir, stage.name)); err != nil {
			absent = append(absent, stage.name)
		}
	}
	if absent != nil {
		return "", fmt.Errorf("%s lacks %s: make builds them", dir, strings.Join(absent, ", "))
	}
	onPath, _ := exec.LookPath("sample")
	if onPath, _ = filepath.EvalSymlinks(onPath); onPath != filepath.Join(dir, "sample") {
		return dir + " (put it first in PATH to type pipelines yourself)", nil
	}
	return dir, nil
}

func findProgram(name, why string) func() (string, error) {
	return func() (string, error) {
		path, err := exec.LookPath(name)
		if err != nil {
			return "", fmt.Errorf("not in PATH: %s", why)
		}
		return path, nil
	}
}

func describeProcessor() (string, error) {
	flags := strings.Fields(procField("/proc/cpuinfo", "flags") + " " + procField("/proc/cpuinfo", "Features"))
	facts := []string{cmp.Or(procField("/proc/cpuinfo", "model name"), runtime.GOARCH), fmt.Sprintf("%d cores", runtime.NumCPU())}
	for _, feature := range [][2]string{{"avx2", "AVX2"}, {"avx512f", "AVX-512"}, {"avx512_bf16", "AVX-512 BF16"}, {"amx_bf16", "AMX"}, {"asimd", "NEON"}, {"bf16", "BF16"}} {
		if slices.Contains(flags, feature[0]) {
			facts = append(facts, feature[1])
		}
	}
	if !slices.Contains(flags, "avx512_bf16") && !slices.Contains(flags, "bf16") {
		facts = append(facts, "no bf16 instructions")
	}
	return strings.Join(facts, ", "), nil
}

func describeMemory() (string, error) {
	gib := func(field string) float64 {
		kib, _ := strconv.ParseFloat(strings.TrimSuffix(procField("/proc/meminfo", field), " kB"), 64)
		return kib / (1 << 20)
	}
	if gib("MemTotal") == 0 {
		return "", errors.New("cannot read /proc/meminfo")
	}
	text := fmt.Sprintf("%.1f GiB, %.1f available", gib("MemTotal"), gib("MemAvailable"))
	limit, _ := os.ReadFile("/sys/fs/cgroup/memory.max")
	if bytes, err := strconv.ParseFloat(strings.TrimSpace(string(limit)), 64); err == nil {
		text += fmt.Sprintf(", limited to %.1f in this container", bytes/(1<<30))
	}
	return text, nil
}

func describeDriver() (string, error) {
	if !plugin.HasDriver() {
		return "", errors.New("only --device cuda needs one")
	}
	return cmp.Or(procField("/proc/driver/nvidia/version", "NVRM version"), "loaded"), nil
}

func describeModelCache() (string, error) {
	dir, err := hub.CacheDir()
	if err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(dir) // the first download makes it
	models := slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !strings.HasPrefix(entry.Name(), "models--") })
	text := fmt.Sprintf("%s, models: %d", dir, len(models))
	if hub.Offline() {
		text += ", offline (HF_HUB_OFFLINE)"
	}
	return text, nil
}

// procField returns the first "name: value" of a file under /proc, or "".
func procField(path, name string) string {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if key, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
