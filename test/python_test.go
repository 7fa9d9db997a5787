package test

import (
	"fmt"
	"os"
	"regexp"
	"testing"
)

// The manual's examples of a user's stage keep only the rollouts that ended by themselves.
func TestDocumentedStagesWorkInTheLiveLoop(t *testing.T) {
	stageBefore := map[string]string{"finished.py": score, "finished_jsonl.py": score + " --format jsonl"}
	for name, verify := range stageBefore {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			python := s.variable("RLPIPE_TEST_PYTHON")
			page, err := os.ReadFile("../docs/format.md")
			s.check(err)
			example := regexp.MustCompile("(?s)```python\n(# " + name + "\n.*?)```").FindSubmatch(page)
			if example == nil {
				t.Fatal("the page has no such example")
			}
			s.write(name, string(example[1]))

			const sample = "sample -n 8 --max-tokens 16 --stop e --stop a --stop 1"
			loop := in("run", pipe(ask(3), sample, verify, fmt.Sprintf("%q %s", python, name), "advantage", learn))
			s.run(loop)
			s.run(loop) // the stage gets no input once the run is finished
			s.wantSteps("run", 3)

			kept, dropped := 0, 0
			for _, rollout := range s.rollouts("run") {
				if rollout.Keep == nil || *rollout.Keep != (rollout.Finish == "stop") {
					t.Fatalf("got %+v", rollout)
				}
				if *rollout.Keep {
					kept++
				} else {
					dropped++
				}
			}
			byStep := s.metric("run", "trained_rows")
			trained := int(byStep[0] + byStep[1] + byStep[2])
			if dropped == 0 || trained == 0 || trained > kept {
				t.Errorf("%d rows were kept and %d dropped, and the steps trained on %v", kept, dropped, byStep)
			}
		})
	}
}

func TestPyarrowReadsEveryStage(t *testing.T) {
	s := newShell(t)
	python := s.variable("RLPIPE_TEST_PYTHON")
	s.run(in("run", pipe(
		ask(2), "tee p.arrow",
		draw, "tee s.arrow",
		score, "tee v.arrow",
		"advantage", "tee a.arrow",
		learn,
	)))
	s.run("rlpipe eval v.arrow --format arrow >e.arrow; advantage v.arrow -o compressed.arrow")
	s.write("read.py", `import pyarrow as pa
import pyarrow.parquet as pq

columns = {"p": "step", "s": "tokens", "v": "reward", "a": "advantage", "compressed": "logprobs", "e": "value"}
for name, column in columns.items():
    table = pa.ipc.open_stream(name + ".arrow").read_all()
    table.validate(full=True)
    print(name, table.num_rows, table[column].type)
stream = pa.ipc.open_stream("a.arrow").read_all().slice(8)
stored = pq.read_table("run/rollouts/000001.parquet")
print(stored.to_pylist() == stream.select(stored.column_names).to_pylist())`)
	s.match(s.run(fmt.Sprintf("%q read.py", python)).stdout,
		`\Ap 4 int64\ns 16 list<\w+: int32>\nv 16 double\na 16 double\n`+
			`compressed 16 list<\w+: float>\ne [1-9] double\nTrue\n\z`)
}
