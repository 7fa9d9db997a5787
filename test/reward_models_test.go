package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// The keys of config.json that make a classifier of the small Llama.
const (
	asRewardModel = `"architectures": ["LlamaForSequenceClassification"], "id2label": {"0": "LABEL_0"}`
	asCritic      = `"architectures": ["LlamaForTokenClassification"], "id2label": {"0": "LABEL_0"}`
	asThreeLabels = `"architectures": ["LlamaForSequenceClassification"], "id2label": {"0": "a", "1": "b", "2": "c"}`
)

// oneStepOfSGD moves every weight by a tenth of its gradient, as the goldens' scripts do.
const oneStepOfSGD = "update --run run --lora-rank 0 --optimizer sgd --max-grad-norm 0 --dtype f32 --lr 0.1 "

// addClassifier copies the small Llama, with further keys in its config and the head of scripts/reward_goldens.py.
func (s shell) addClassifier(name, keys string, labels int) {
	s.Helper()
	const hiddenSize, firstOfBias = 36, 1000
	s.check(os.CopyFS(s.path(name), os.DirFS(mt.Altered(s, "llama", "config.json", "{"+keys+"}"))))
	body, err := safetensors.Open(s.path("llama/model.safetensors"))
	s.check(err)
	defer body.Close()
	tensors := maps.Clone(body.Tensors)
	matrix := make([]float32, labels*hiddenSize)
	for i := range matrix {
		matrix[i] = mt.Uniform(i)
	}
	tensors["score.weight"] = safetensors.FromFloats(matrix, labels, hiddenSize)
	if strings.Contains(keys, "TokenClassification") {
		tensors["score.bias"] = safetensors.FromFloats([]float32{mt.Uniform(firstOfBias)}, 1)
	}
	shapes := map[string][]int{}
	for name, tensor := range tensors {
		shapes[name] = tensor.Dims
	}
	var file strings.Builder
	data := func(name string) ([]byte, error) { return tensors[name].AppendAs(nil, "F32"), nil }
	s.check(safetensors.Write(&file, shapes, data))
	s.writeExactly(name+"/model.safetensors", file.String())
}

func (s shell) writeRows(name string, rows []json.RawMessage) {
	s.Helper()
	var lines []string
	for _, row := range rows {
		lines = append(lines, string(row))
	}
	s.write(name, lines...)
}

// numbers returns a column of a script's rows, with NaN for a null.
func (s shell) numbers(script, column string) (values []float64) {
	s.Helper()
	for _, row := range decode[map[string]any](s, s.run(script+" --format jsonl").stdout) {
		value, isNumber := row[column].(float64)
		if !isNumber {
			value = math.NaN()
		}
		values = append(values, value)
	}
	return values
}

func (s shell) wantClose(what string, got, want []float64, tolerance float64) {
	s.Helper()
	near := func(a, b float64) bool { return math.Abs(a-b) <= tolerance || math.IsNaN(a) && math.IsNaN(b) }
	if !slices.EqualFunc(got, want, near) {
		s.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// A goldenStep is the result of oneStepOfSGD.
type goldenStep struct {
	Rows   []json.RawMessage
	Center float64
	Loss   float64
	Moved  []float64
}

func (s shell) wantStep(from string, want goldenStep) {
	s.Helper()
	s.wantClose("the loss", s.metric("run", "loss"), []float64{want.Loss}, 1e-4*want.Loss)
	if off := mt.Distance(mt.Sketch(s.movement(from, "run/latest")), want.Moved); off > 1e-3 {
		s.Errorf("the step is off by %g of its size", off)
	}
}

type rewardGoldens struct {
	Rows       []json.RawMessage
	Scores     []float64
	Labels     map[string][]float64 // by problem_type
	Regression goldenStep
	Pairs      map[string]goldenStep
}

func readGoldens[T any](t *testing.T, name string) (goldens T) {
	t.Helper()
	mt.Check(t, json.Unmarshal(mt.Must(os.ReadFile("../testdata/goldens/"+name+".json"))(t), &goldens))
	return goldens
}

func TestRewardModelsScoreAsInTransformers(t *testing.T) {
	s := newShell(t)
	golden := readGoldens[rewardGoldens](t, "rewards")
	s.writeRows("rows.jsonl", golden.Rows)
	s.addClassifier("rm", asRewardModel, 1)
	const command = "score rows.jsonl --dtype f32 --weight 0 --reward-model "
	s.wantClose("scores", s.numbers(command+"rm", "model_reward"), golden.Scores, 1e-4)

	for _, problem := range []string{"", "multi_label_classification", "regression"} {
		s.addClassifier("three"+problem, asThreeLabels+`, "problem_type": "`+problem+`"`, 3)
		got := s.numbers(command+"three"+problem+" --label c --as c", "c_reward")
		s.wantClose("the label of "+problem, got, golden.Labels[problem], 1e-4)
	}
	s.fails(command+"three --quiet", `three has the labels a, b, c; name the one to reward with --label`)
	s.fails(command+"llama --quiet", `llama is a language model, and not a sequence classifier`)
	s.fails("score rows.jsonl --model rm --quiet", `rm is a classifier, and not a language model`)
	s.fails("prompts data.jsonl --quiet | sample --model rm --max-tokens 2 --quiet", `rm is a classifier`)
	s.fails("update rows.jsonl --model rm --run run --loss sft", `rm is a classifier, and --loss sft trains a language`)
}

func TestAnAdapterAsPEFTSavesItBringsItsOwnHead(t *testing.T) {
	s := newShell(t)
	golden := readGoldens[rewardGoldens](t, "rewards")
	s.writeRows("rows.jsonl", golden.Rows)
	s.addClassifier("rm", asRewardModel, 1)
	// At a rate of 0, the adapter is an empty LoRA and a copy of the head.
	s.run("update rows.jsonl --model rm --run run --loss regression --lr 0; mkdir peft; cp run/latest/*.safetensors peft")
	config := strings.NewReplacer(`"score"`, `"score", "pre_classifier"`, s.path("rm"), s.path("llama")).
		Replace(s.read("run/latest/adapter_config.json"))
	s.match(config, `(?s)/llama".*pre_classifier.*SEQ_CLS`)
	s.write("peft/adapter_config.json", config)
	const command = "score rows.jsonl --dtype f32 --weight 0 --quiet --reward-model peft"
	s.wantClose("scores", s.numbers(command, "model_reward"), golden.Scores, 1e-4)

	// Trainers save the tokenizer beside the adapter.
	s.run("cp llama/tokenizer* peft")
	s.wantClose("with the base's template", s.numbers(command, "model_reward"), golden.Scores, 1e-4)
	s.write("peft/chat_template.jinja", "{% for m in messages %}{{ m.content }}{% endfor %}")
	s.fails(command, `peft has another chat template than its base model`)

	s.write("peft/adapter_config.json", strings.Replace(config, "pre_classifier", "embed_tokens", 1))
	s.fails(command, `modules_to_save is not supported for embed_tokens`)
}

func TestARewardModelAddsToVerifiersAndNeverPaysWhatItCannotRead(t *testing.T) {
	s := newShell(t)
	s.addClassifier("rm", asRewardModel, 1)
	row := func(answer, completion string) string {
		return fmt.Sprintf(`{"prompt": "1+1=", "answer": %s, "completion": %s, "tokens": [9999]}`, answer, completion)
	}
	tooLong := `"` + strings.Repeat("x", 300) + ` \\boxed{2}"`
	const two = `"2"`
	s.write("rows.jsonl", row(two, two), row(two, `"3"`), row("null", two), row(two, tooLong), row(two, "null"))
	null := math.NaN()

	alone := s.numbers("score rows.jsonl --reward-model rm", "reward")
	s.want(alone[0] != alone[1] && !math.IsNaN(alone[1]), "the scores differ", alone)
	s.wantClose("alone", alone, []float64{alone[0], alone[1], alone[0], null, null}, 0)

	s.run("verify rows.jsonl -o verified.jsonl")
	const command = "score verified.jsonl --reward-model rm "
	s.wantClose("the sum", s.numbers(command+"--weight 0.5", "reward"),
		[]float64{1 + alone[0]/2, alone[1] / 2, null, null, null}, 1e-9)
	s.wantClose("only where right", s.numbers(command+"--weight 2 --where correct=true", "reward"),
		[]float64{1 + 2*alone[0], 0, null, null, null}, 1e-6)
	s.wantClose("left as it is", s.numbers(command+"--weight 0", "reward"), []float64{1, 0, null, 1, null}, 0)

	r := s.run(command + "--weight 1 --format jsonl")
	s.match(r.stderr, `warning: .*4: the prompt and completion have 314 tokens.* 256; such rows are not scored`)
	long := decode[map[string]any](s, r.stdout)[3]
	s.want(long["correct"] == nil && long["reason"] == "too long for the reward model", "it is unscorable", long)
	s.fails(command+"--quiet", `the rows have a reward already; give --weight`)
}

func TestRegressionMatchesTransformers(t *testing.T) {
	s := newShell(t)
	golden := readGoldens[rewardGoldens](t, "rewards")
	unscored := json.RawMessage(`{"prompt": "a", "completion": "b", "reward": null}`)
	tooLong := json.RawMessage(`{"prompt": "a", "completion": "` + strings.Repeat("b", 300) + `", "reward": 9}`)
	s.writeRows("rows.jsonl", append(golden.Rows, unscored, tooLong))
	s.addClassifier("rm", asRewardModel, 1)
	s.match(s.run(oneStepOfSGD+"rows.jsonl --model rm --loss regression").stderr, `such rows are not trained on`)
	s.wantStep("rm", golden.Regression)
}

func TestPairsMatchTRLInEachOfItsFormsOfData(t *testing.T) {
	forms := readGoldens[rewardGoldens](t, "rewards").Pairs
	if len(forms) != 4 {
		t.Fatalf("there are %d forms", len(forms))
	}
	for form, golden := range forms {
		t.Run(form, func(t *testing.T) {
			s := newShell(t)
			s.writeRows("pairs.jsonl", golden.Rows)
			s.addClassifier("rm", asRewardModel, 1)
			flags := fmt.Sprintf("--model rm --loss pairs:center=%g", golden.Center)
			if form == "explicit chats" { // each row is then a micro-batch, so its pair must be scored first
				flags += " --max-batch-tokens 1"
			}
			s.run(pipe(fmt.Sprint("prompts pairs.jsonl --pairs --steps 1 --batch ", len(golden.Rows)), oneStepOfSGD+flags))
			s.wantStep("rm", golden)
		})
	}
}
