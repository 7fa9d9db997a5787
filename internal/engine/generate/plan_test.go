package generate

import (
	"strings"
	"testing"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

// Qwen2.5-7B has 15.23 GB of weights, and 57,344 bytes of keys and values for each token.
// Qwen2.5-32B has 65.53 GB, and 262,144 bytes.
const (
	qwen7B = `{"model_type": "qwen2", "hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28,
		"num_attention_heads": 28, "num_key_value_heads": 4, "vocab_size": 152064, "max_position_embeddings": 32768}`
	qwen32B = `{"model_type": "qwen2", "hidden_size": 5120, "intermediate_size": 27648, "num_hidden_layers": 64,
		"num_attention_heads": 40, "num_key_value_heads": 8, "vocab_size": 152064, "max_position_embeddings": 32768}`
)

func TestMemoryPlans(t *testing.T) {
	one := GPUs{Count: 1, Bytes: 80e9}
	long := Settings{MaxTokens: 4096}
	for name, test := range map[string]struct {
		config          string
		settings        Settings
		gpus            GPUs
		tokenBytes      float64
		cacheGB, wantGB float64
	}{
		"a quarter of the spare memory": {qwen7B, long, one, 57344, (80 - 2*15.23) / 4, 30.8},
		"a full batch that is smaller": {
			qwen7B, Settings{MaxTokens: 512, MaxRows: 32}, one, 57344, 32 * 1536 * 57344 / 1e9, 21.2,
		},
		"the user's cache":    {qwen7B, Settings{MaxTokens: 512, CacheTokens: 5e5}, one, 57344, 28.67, 47.1},
		"more than would fit": {qwen7B, Settings{MaxTokens: 512, CacheTokens: 1e9}, one, 57344, 53.6, 72},
		"the user's fraction": {qwen7B, long, GPUs{Count: 1, Bytes: 80e9, Fraction: 0.5}, 57344, 21.6, 40},
		"beside other stages": {qwen7B, long, GPUs{Count: 1, Bytes: 80e9, InUse: 55e9}, 57344, 12.385 / 2, 24.6},
		"a fraction not free": {qwen7B, long, GPUs{Count: 1, Bytes: 80e9, InUse: 45e9, Fraction: 0.5}, 57344, 10.8, 35},
		"no room for update":  {qwen32B, long, GPUs{Count: 2, Bytes: 80e9}, 262144 / 2, 33.6, 72},
	} {
		config := mt.Must(model.ParseConfig([]byte(test.config)))(t)
		plan := mt.Must(test.settings.PlanMemory(config, g.BF16, test.gpus))(t)
		got := []float32{float32(float64(plan.CacheTokens) * test.tokenBytes / 1e9), float32(plan.Bytes) / 1e9}
		if mt.MaxGap(got, []float32{float32(test.cacheGB), float32(test.wantGB)}) > 0.1 {
			t.Errorf("%s: the cache takes %.2f of %.2f GB, and not %.2f of %.2f",
				name, got[0], got[1], test.cacheGB, test.wantGB)
		}
	}
}

func TestAModelThatDoesNotFitIsRefused(t *testing.T) {
	config := mt.Must(model.ParseConfig([]byte(qwen32B)))(t)
	for want, gpus := range map[string]GPUs{
		"may take 36.0 GB": {Count: 1, Bytes: 40e9},
		"41.0 GB are free": {Count: 1, Bytes: 141e9, InUse: 100e9},
	} {
		_, err := Settings{MaxTokens: 512}.PlanMemory(config, g.BF16, gpus)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, without %q", err, want)
		}
	}
}
