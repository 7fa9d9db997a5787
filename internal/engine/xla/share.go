package xla

// This file decides how much of its GPUs' memory a process may take.
//
// XLA's allocator never gives memory back, and doubles each new region that it takes. So a stage that knows its needs
// reserves them at once and takes no more. Any other stage grows, but only into what was free when it started.

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// headroom is the fraction of a GPU that no allocator gets. CUDA needs it for contexts, code, graphs and NCCL.
const headroom = 0.05

// A share is the memory that this process's allocator may take on each of its GPUs.
type share struct {
	cardBytes int // 0 if the GPUs' memory is not known
	fraction  float64
	reserved  bool // the allocator takes it all at once
}

// chooseShare returns a share of reserve bytes if that much is free, and otherwise a share of all that is free.
func chooseShare(first, count, reserve int) (share, error) {
	total, free := queryGPUs(first, count)
	if total == 0 {
		return share{fraction: 1 - headroom}, nil
	}
	available := lessHeadroom(total, free)
	if available <= 0 {
		return share{}, fmt.Errorf("the GPU has only %.1f of its %.1f GB free; nvidia-smi shows what holds the rest",
			gigabytes(free), gigabytes(total))
	}
	if reserve > 0 && reserve <= available {
		return share{cardBytes: total, fraction: float64(reserve) / float64(total), reserved: true}, nil
	}
	return share{cardBytes: total, fraction: float64(available) / float64(total)}, nil
}

func lessHeadroom(total, free int) int { return free - int(headroom*float64(total)) }

func gigabytes(bytes int) float64 { return float64(bytes) / 1e9 }

// explain adds the share's size to an error that says that memory ran out.
func (s share) explain(err error) error {
	if s.cardBytes == 0 || !strings.Contains(strings.ToLower(err.Error()), "out of memory") {
		return err
	}
	total := gigabytes(s.cardBytes)
	if s.reserved {
		return fmt.Errorf("%w; this stage reserved %.1f of the GPU's %.1f GB; "+
			"raise --gpu-memory, and give --max-cache-tokens so that the KV cache does not fill it",
			err, s.fraction*total, total)
	}
	return fmt.Errorf("%w; %.1f of the GPU's %.1f GB were free for this stage; "+
		"sample --gpu-memory and update --max-batch-tokens lower what the stages take", err, s.fraction*total, total)
}

// GPUMemory returns the bytes of each of the devices that [Open] would start. It is 0 for a CPU, or if it is not known.
func GPUMemory(name string, count int) (int, error) {
	found, err := plugin.Find(name)
	if err != nil || !found.CUDA {
		return 0, err
	}
	total, _ := queryGPUs(found.Index, count)
	return total, nil
}

// GPUMemoryInUse returns the bytes of each GPU that a stage could not have now: what other processes hold on the
// fullest of them, and the part that is left to CUDA. It is 0 where [GPUMemory] is.
func GPUMemoryInUse(name string, count int) (int, error) {
	found, err := plugin.Find(name)
	if err != nil || !found.CUDA {
		return 0, err
	}
	total, free := queryGPUs(found.Index, count)
	return total - max(0, lessHeadroom(total, free)), nil
}

// queryGPUs asks nvidia-smi for the least total memory, and the least free memory, among count GPUs from cuda:first on.
// It returns zeros if there is no answer, as for a MIG instance.
func queryGPUs(first, count int) (total, free int) {
	// nvidia-smi ignores CUDA_VISIBLE_DEVICES, so the indices are mapped through that variable.
	visible := strings.Split(os.Getenv("CUDA_VISIBLE_DEVICES"), ",")
	var ids []string
	for index := first; index < first+count; index++ {
		if index < len(visible) && visible[index] != "" {
			ids = append(ids, strings.TrimSpace(visible[index]))
		} else {
			ids = append(ids, strconv.Itoa(index))
		}
	}
	output, err := exec.Command("nvidia-smi", "--id="+strings.Join(ids, ","),
		"--query-gpu=memory.total,memory.free,memory.reserved", "--format=csv,noheader,nounits").Output()
	if err != nil {
		return 0, 0
	}
	for line := range strings.Lines(string(output)) {
		var totalMiB, freeMiB, driverMiB int
		if read, _ := fmt.Sscanf(line, "%d, %d, %d", &totalMiB, &freeMiB, &driverMiB); read < 2 { // the last may be N/A
			return 0, 0
		}
		// XLA takes its fraction of the total that CUDA reports, which lacks the driver's part: 0.6 GB on an H100.
		totalMiB -= driverMiB
		if total == 0 {
			total = totalMiB << 20
			free = freeMiB << 20
		}
		total = min(total, totalMiB<<20)
		free = min(free, freeMiB<<20)
	}
	return total, free
}
