package test

import (
	"fmt"
	"os"
	"regexp"
	"testing"
)

func TestDocumentedStagesWorkInTheLiveLoop(t *testing.T) {
	for name, verify := range map[string]string{"finished.py": score, "finished_jsonl.py": score + " --format jsonl"} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			python := s.variable("RLPIPE_TEST_PYTHON")
			doc, err := os.ReadFile("../docs/format.md")
			s.check(err)
			code := regexp.MustCompile("(?s)```python\n(# " + name + "\n.*?)```").FindSubmatch(doc)
			if code == nil {
				t.Fatal("the page has no such example")
			}
			s.write(name, string(code[1]))
			loop := in("run", pipe(ask(3), "sample -n 8 --max-tokens 16 --stop e --stop a --stop 1", verify, fmt.Sprintf("%q %s", python, name), "advantage", learn))
			s.run(loop)
			s.run(loop) // the stage gets no input once the run is finished
			s.wantSteps("run", 3)
			kept := map[bool]int{}
			for _, r := range s.rollouts("run") {
				if r.Keep == nil || *r.Keep != (r.Finish == "stop") {
					t.Fatalf("got %+v", r)
				}
				kept[*r.Keep]++
			}
			trained := s.metric("run", "trained_rows")
			if sum := int(trained[0] + trained[1] + trained[2]); kept[false] == 0 || sum == 0 || sum > kept[true] {
				t.Errorf("kept %v, and trained %v", kept, trained)
			}
		})
	}
}

func TestPyarrowReadsEveryStage(t *testing.T) {
	s := newShell(t)
	python := s.variable("RLPIPE_TEST_PYTHON")
	s.run(in("run", pipe(ask(2), "tee p.arrow", draw, "tee s.arrow", score, "tee v.arrow", "advantage", "tee a.arrow", learn)))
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
		`\Ap 4 int64\ns 16 list<\w+: int32>\nv 16 double\na 16 double\ncompressed 16 list<\w+: float>\ne [1-9] double\nTrue\n\z`)
}
