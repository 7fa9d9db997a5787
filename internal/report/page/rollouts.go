package page

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

const (
	// rowCost is a row's size on the page besides its completion, in tokens.
	rowCost = 16
	// A prompt's turn, an answer or a reason is cut at this many bytes.
	maxText = 4000
	// An advantage below this is 0 but for rounding.
	roundingError = 1e-6
)

type group struct {
	Prompt string      `json:"prompt"`
	Turns  [][2]string `json:"turns"` // role and text
	Answer string      `json:"answer,omitempty"`
	Rows   []*rollout  `json:"rows"`
}

type rollout struct {
	Text       string    `json:"text,omitempty"`
	Tokens     []string  `json:"tokens,omitempty"`
	LogProbs   []float64 `json:"logprobs,omitempty"`
	Advantages []float64 `json:"advantages,omitempty"`
	Masked     []int     `json:"masked,omitempty"`
	Reward     *float64  `json:"reward,omitempty"`
	Advantage  *float64  `json:"advantage,omitempty"`
	Correct    *bool     `json:"correct,omitempty"`
	Dropped    bool      `json:"dropped,omitempty"`
	Finish     string    `json:"finish,omitempty"`
	Extracted  string    `json:"extracted,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Role       string    `json:"role,omitempty"`
	Turns      []turn    `json:"turns,omitempty"`

	ids          []int32
	from         int  // its place in the step
	hasAdvantage bool // it, or one of its tokens, has one that is not 0
}

// A turn of an episode has its text, or else its place among the row's tokens.
type turn struct {
	Role   string  `json:"role"`
	Text   string  `json:"text,omitempty"`
	Span   []int32 `json:"span,omitempty"`
	Reward float64 `json:"reward,omitempty"`
}

func readTurns(row *format.Batch) (turns []turn, err error) {
	messages, _, messagesErr := format.Turns.Optional(row)
	spans, _, spansErr := format.TurnSpans.Optional(row)
	rewards, _, rewardsErr := format.TurnRewards.Optional(row)
	if err := cmp.Or(messagesErr, spansErr, rewardsErr); err != nil {
		return nil, err
	}
	own := 0
	for _, m := range messages[0] {
		t := turn{Role: m.Role, Text: clip(m.Content)}
		if calls, found := m.More.Get("tool_calls"); found {
			t.Text += clip(string(format.AppendJSON(nil, calls)))
		}
		if m.Role == "assistant" {
			if 2*own+1 < len(spans[0]) {
				t.Span = spans[0][2*own:][:2]
			}
			if own++; own <= len(rewards[0]) {
				t.Reward = rounded(rewards[0][own-1 : own])[0]
			}
		}
		turns = append(turns, t)
	}
	return turns, nil
}

func (r *rollout) cost() float64 { return rowCost + float64(max(len(r.ids), len(r.Text)/8)) }

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText/2], "") + "\n[…]\n" + strings.ToValidUTF8(text[len(text)-maxText/2:], "")
}

func finite(value float64, absent bool) *float64 {
	if absent || math.IsNaN(value) || math.IsInf(value, 0) {
		return nil
	}
	return &value
}

func readGroups(rows *format.Batch) (groups []*group, err error) {
	names, namesErr := format.Groups(rows)
	prompts, promptsErr := format.PromptIDs(rows)
	messages, _, messagesErr := format.Messages.Optional(rows)
	tokens, _, tokensErr := format.Tokens.Optional(rows)
	rewards, noReward, rewardsErr := format.Reward.Optional(rows)
	advantages, noAdvantage, advantagesErr := format.Advantage.Optional(rows)
	correct, noVerdict, correctErr := format.Correct.Optional(rows)
	tokenAdvantages, _, tokenAdvantagesErr := format.TokenAdvantages.Optional(rows)
	if err := cmp.Or(namesErr, promptsErr, messagesErr, tokensErr, rewardsErr, advantagesErr, correctErr, tokenAdvantagesErr); err != nil {
		return nil, err
	} else if !rows.Has(format.Tokens.Name()) && !rows.Has(format.Completion.Name()) {
		_, err := format.Completion.Get(rows)
		return nil, err
	}
	byName := map[string]*group{}
	for i, name := range names {
		text := func(column string) string {
			value := rows.Value(column, i)
			if text, isText := value.(string); isText || value == nil {
				return text
			}
			return string(format.AppendJSON(nil, value))
		}
		g := byName[name]
		if g == nil {
			g = &group{Prompt: prompts[i], Answer: clip(text("answer")), Turns: [][2]string{{"", clip(text("prompt"))}}}
			if len(messages[i]) > 0 {
				g.Turns = nil
			}
			for _, turn := range messages[i] {
				g.Turns = append(g.Turns, [2]string{turn.Role, clip(turn.Content)})
			}
			byName[name], groups = g, append(groups, g)
		}
		row := &rollout{
			Text: text("completion"), Reward: finite(rewards[i], noReward[i]), Advantage: finite(advantages[i], noAdvantage[i]), Dropped: rows.Value("keep", i) == false,
			Finish: text("finish"), Extracted: clip(text("extracted")), Reason: clip(text("reason")), ids: tokens[i], from: i,
		}
		row.hasAdvantage = math.Abs(advantages[i]) > roundingError ||
			slices.ContainsFunc(tokenAdvantages[i], func(a float32) bool { return math.Abs(float64(a)) > roundingError })
		if row.Role = clip(text("role")); rows.Has(format.Turns.Name()) {
			if row.Turns, err = readTurns(rows.Slice(i, i+1)); err != nil {
				return nil, err
			}
			if last := len(messages[i]) - 1; last >= 0 && clip(messages[i][last].Content) != g.Turns[len(g.Turns)-1][1] { // it began at another state than its group's first row
				row.Turns = slices.Insert(row.Turns, 0, turn{Role: messages[i][last].Role, Text: clip(messages[i][last].Content)})
			}
		}
		if g.Rows = append(g.Rows, row); !noVerdict[i] {
			row.Correct = &correct[i]
		}
	}
	return groups, nil
}

// A collector keeps the rollouts that fit a page. It chooses prompts by a hash, so that one which is
// shown in a step is shown in all, and can be followed.
type collector struct {
	run           *Run
	tokenizer     *tokenizer.Tokenizer
	budget, total float64
	steps         int

	spent      float64
	seen, kept int // groups
}

// wants passes over steps once a group from each has taken more than its part. The first and the last are always wanted.
func (c *collector) wants(at int) bool {
	return c.budget > 0 && (at == c.steps-1 || c.total <= c.budget || c.spent <= 1.1*c.budget*float64(at)/float64(c.steps))
}

func rank(g *group) float64 {
	sum := sha256.Sum256([]byte(g.Prompt))
	return float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
}

func (c *collector) add(step int64, rows *format.Batch) error {
	groups, err := readGroups(rows)
	if err != nil {
		return err
	}
	c.seen += len(groups)
	first := slices.MinFunc(groups, func(a, b *group) int { return cmp.Compare(rank(a), rank(b)) })
	groups = slices.DeleteFunc(groups, func(g *group) bool { return g != first && rank(g)*c.total > c.budget })
	r := c.run
	r.Steps, r.groups[step], c.kept = append(r.Steps, step), groups, c.kept+len(groups)
	for _, g := range groups {
		if steps := r.Prompts[g.Prompt]; !slices.Contains(steps, step) {
			r.Prompts[g.Prompt] = append(steps, step)
		}
		for _, row := range g.Rows {
			if c.spent += row.cost(); c.tokenizer != nil && len(row.ids) > 0 {
				if err := row.split(rows.Slice(row.from, row.from+1), c.tokenizer); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *collector) finish() {
	if c.kept < c.seen || len(c.run.Steps) < c.steps {
		c.run.Notes = append(c.run.Notes, fmt.Sprintf("The page has %d groups from %d of the %d steps; --max-tokens makes room for more.", c.kept, len(c.run.Steps), c.steps))
	}
}

// split gives the row its tokens as text. A character of several tokens goes with the last of them.
func (r *rollout) split(row *format.Batch, t *tokenizer.Tokenizer) error {
	logProbs, _, logProbsErr := format.Logprobs.Optional(row)
	advantages, _, advantagesErr := format.TokenAdvantages.Optional(row)
	mask, _, maskErr := format.Mask.Optional(row)
	if err := cmp.Or(logProbsErr, advantagesErr, maskErr); err != nil {
		return err
	}
	var held []byte
	for i, id := range r.ids {
		held = append(held, t.TokenBytes(id)...)
		whole := len(held)
		for start := whole - 1; start >= max(0, whole-3) && i < len(r.ids)-1; start-- {
			if utf8.RuneStart(held[start]) {
				if !utf8.FullRune(held[start:]) {
					whole = start
				}
				break
			}
		}
		r.Tokens, held = append(r.Tokens, string(held[:whole])), held[whole:]
	}
	for i, trained := range mask[0] {
		if !trained {
			r.Masked = append(r.Masked, i)
		}
	}
	r.Text, r.LogProbs, r.Advantages = "", rounded(logProbs[0]), rounded(advantages[0])
	return nil
}

func rounded(values []float32) (all []float64) {
	for _, value := range values {
		if all = append(all, math.Round(min(1e9, max(-1e9, float64(value)))*100)/100); math.IsNaN(float64(value)) {
			all[len(all)-1] = 0
		}
	}
	return all
}
