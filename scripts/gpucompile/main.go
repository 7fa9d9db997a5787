// Command gpucompile takes the sampler and the trainer through a step on an H100 that is not there.
// Every program is compiled and none is run. It prints the kernels, the bytes moved and the peak memory,
// and fails if one of them is past its bound. Run it with make gpu-compile.
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

// A report prints the tables.
type report struct {
	*recorder
	oneCard func() model.Runtime
	models  []string // the names of those to include, or none for all
	limit   int      // the bytes that the current stage may take on a card
	misses  []string
}

func main() {
	log.SetFlags(0)
	tables := flag.String("tables", "decoding,training,memory,ranks", "the tables to print")
	dump := flag.String("dump", "", "a folder to which to write the optimised programs, and the bytes of each kernel")
	flag.Parse()
	for _, name := range flag.Args() {
		must(shapes.Named(name))
	}

	r := &report{recorder: newRecorder(*dump), models: flag.Args()}
	r.oneCard = sync.OnceValue(func() model.Runtime { return r.runtimeOn(r.open(1, 1)) })
	printers := map[string]func(){"decoding": r.decoding, "training": r.training, "memory": r.memory, "ranks": r.ranks}
	for name := range strings.SplitSeq(*tables, ",") {
		if printers[name] == nil {
			log.Fatalf("there is no table %q", name)
		}
		printers[name]()
		fmt.Println()
	}
	if len(r.misses) > 0 {
		log.Fatal(strings.Join(r.misses, "\n"))
	}
}

// selected returns the workloads whose models the command line names.
func (r *report) selected(workloads []shapes.Workload) []shapes.Workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w shapes.Workload) bool {
		return len(r.models) > 0 && !slices.Contains(r.models, w.Model.Name)
	})
}

// require makes the command fail at its end unless ok.
func (r *report) require(ok bool, format string, args ...any) {
	if !ok {
		r.misses = append(r.misses, fmt.Sprintf(format, args...))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
