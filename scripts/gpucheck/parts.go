package main

// This file lists the parts, and has those that describe the machine.

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// A part can be run alone.
type part struct {
	name    string
	summary string
	run     func(*check, context.Context)
}

var parts = []part{
	{"machine", "what was found, and how fast the device copies and multiplies", (*check).machine},
	{"kernels", "each fused kernel against its plain form", (*check).kernels},
	{"agreement", "sampling, scoring and gradients against the CPU and PyTorch", (*check).agreement},
	{"learn", "a small model learns a task, with LoRA and with every weight", (*check).learn},
	{"decode", "decoding rows of 1k, beside transformers and the roofline", (*check).decodeShort},
	{"decode-long", "the same for rows of 4k", (*check).decodeLong},
	{"train", "training with LoRA, beside transformers and the roofline", (*check).train},
	{"families", "decoding and training of Gemma, a hybrid and a mixture of experts", (*check).families},
	{"profile", "which programs and kernels take the time, and where the device idles", (*check).profile},
	{"compile", "a run's start with a cold and a warm cache of programs", (*check).compile},
	{"loop", "sample and update share the device, on models of full size", (*check).loop},
	{"variants", "the speed of decoding and training with other forms of the kernels", (*check).variants},
	{"two-cards", "the small model learns on two cards, if there are two", (*check).twoCards},
}

// tiny stands in for the real models when the check is small.
var tiny = shapes.Model{
	Name: "tiny", Family: "qwen2", Hidden: 256, Intermediate: 512, Layers: 2,
	Heads: 4, KVHeads: 2, HeadDim: 64, Vocab: 2000, Tied: true,
}

func (c *check) machine(ctx context.Context) {
	version, _ := os.ReadFile(filepath.Join(c.root, "VERSION")) // it is only a label
	c.printf("rlpipe %s", strings.TrimSpace(string(version)))
	c.step(ctx, "the host", "bash", "-c", `uname -srm; echo "$(nproc) cores"; grep MemTotal /proc/meminfo; df -h "$0"
		env | grep -E '^(CUDA_|XLA_|LD_LIBRARY_PATH|RLPIPE_(PLUGIN|KERNELS|CACHE|PROGRAM_CACHE)=)' || true`, c.scratch)
	if c.device != "cpu" {
		c.step(ctx, "nvidia-smi", "nvidia-smi")
	}
	if _, err := exec.LookPath("python3"); err == nil {
		c.step(ctx, "Python's packages", "python3", filepath.Join(c.root, "python", "packages.py"))
	}
	c.step(ctx, "rlpipe doctor", filepath.Join(c.root, "bin", "rlpipe"), "doctor", "--device", c.device)
	c.job(ctx, "the device's peaks", "peaks", c.small)
}

// pytorch runs a command of pytorch.py as a step. Without PyTorch and transformers it skips it, and returns false.
func (c *check) pytorch(ctx context.Context, title string, args ...string) bool {
	const find = `import importlib.util as u, sys; sys.exit(not (u.find_spec("torch") and u.find_spec("transformers")))`
	_, err := c.execute(ctx, "looking for PyTorch", io.Discard, "python3", "-c", find)
	if err != nil && ctx.Err() == nil {
		c.printf("skip %s: there is no python3 with torch and transformers", title)
		return false
	}
	return c.step(ctx, title, append([]string{"python3", filepath.Join(c.root, "python", "pytorch.py")}, args...)...)
}
