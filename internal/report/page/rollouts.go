package page

// This file turns a step's rows into the groups and rollouts that rollouts.js shows.

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

const (
	// maxTextBytes is the length at which a message, an answer or a reason is shortened. Completions are not.
	maxTextBytes = 4000
	// negligibleAdvantage is the size below which an advantage is treated as 0, to allow for rounding.
	negligibleAdvantage = 1e-6
)

// A group is one prompt with its rollouts in one step.
type group struct {
	Prompt string      `json:"prompt"` // the prompt's id
	Turns  [][2]string `json:"turns"`  // the role and the text of each message of the prompt
	Answer string      `json:"answer,omitempty"`
	Rows   []*rollout  `json:"rows"`
}

// rewards returns the rewards of the rollouts that have one.
func (g *group) rewards() []float64 {
	var rewards []float64
	for _, row := range g.Rows {
		if row.Reward != nil {
			rewards = append(rewards, *row.Reward)
		}
	}
	return rewards
}

func allEqual(values []float64) bool { return slices.Min(values) == slices.Max(values) }

// A rollout is one completion. It has either Text, or Tokens with the three lists that follow.
type rollout struct {
	Text       string    `json:"text,omitempty"`
	Tokens     []string  `json:"tokens,omitempty"`
	LogProbs   []float64 `json:"logprobs,omitempty"`
	Advantages []float64 `json:"advantages,omitempty"`
	Masked     []int     `json:"masked,omitempty"` // the indexes of the tokens that are not trained on
	Reward     *float64  `json:"reward,omitempty"`
	Advantage  *float64  `json:"advantage,omitempty"`
	Correct    *bool     `json:"correct,omitempty"`
	Dropped    bool      `json:"dropped,omitempty"` // a filter kept the row out of training
	Finish     string    `json:"finish,omitempty"`
	Extracted  string    `json:"extracted,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Role       string    `json:"role,omitempty"`
	Turns      []turn    `json:"turns,omitempty"` // set only for an episode

	tokenIDs     []int32
	index        int  // the index of its row in the step
	hasAdvantage bool // the rollout, or one of its tokens, has an advantage other than 0
}

// A turn is one message of an episode.
type turn struct {
	Role   string  `json:"role"`
	Text   string  `json:"text,omitempty"`
	Span   []int32 `json:"span,omitempty"` // for the policy's turn, its start and end among the rollout's tokens
	Reward float64 `json:"reward,omitempty"`
}

// stepColumns holds the columns of one step that every rollout on the page needs.
type stepColumns struct {
	rows            *format.Batch
	groups          []string
	promptIDs       []string
	messages        [][]format.Message
	tokens          [][]int32
	rewards         format.Cells[float64]
	advantages      format.Cells[float64]
	correct         format.Cells[bool]
	tokenAdvantages [][]float32

	// These are nil unless the rows are episodes.
	turns       [][]format.Message
	turnSpans   [][]int32
	turnRewards [][]float32
}

func readColumns(rows *format.Batch) (*stepColumns, error) {
	groups, err := format.Groups(rows)
	if err != nil {
		return nil, err
	}
	promptIDs, err := format.PromptIDs(rows)
	if err != nil {
		return nil, err
	}
	scan := format.NewScanner(rows)
	c := &stepColumns{
		rows:            rows,
		groups:          groups,
		promptIDs:       promptIDs,
		messages:        format.Messages.Lookup(scan).Values,
		tokens:          format.Tokens.Lookup(scan).Values,
		rewards:         format.Reward.Lookup(scan),
		advantages:      format.Advantage.Lookup(scan),
		correct:         format.Correct.Lookup(scan),
		tokenAdvantages: format.TokenAdvantages.Lookup(scan).Values,
	}
	if !rows.Has(format.Tokens.Name()) && !rows.Has(format.Completion.Name()) {
		format.Completion.Require(scan) // fails, with an error that says which stage adds the column
	}
	if rows.Has(format.Turns.Name()) {
		c.turns = format.Turns.Lookup(scan).Values
		c.turnSpans = format.TurnSpans.Lookup(scan).Values
		c.turnRewards = format.TurnRewards.Lookup(scan).Values
	}
	return c, scan.Err()
}

// readGroups returns the groups of one step, in the order of their first rows.
func readGroups(rows *format.Batch) ([]*group, error) {
	columns, err := readColumns(rows)
	if err != nil {
		return nil, err
	}
	var groups []*group
	byName := map[string]*group{}
	for i, name := range columns.groups {
		g := byName[name]
		if g == nil {
			g = columns.newGroup(i)
			byName[name] = g
			groups = append(groups, g)
		}
		row := columns.newRollout(i)
		if columns.turns != nil {
			row.Turns = append(columns.ownOpening(i, g), columns.episodeTurns(i)...)
		}
		g.Rows = append(g.Rows, row)
	}
	return groups, nil
}

// text returns a cell as text. Another trainer may have stored any type under the name, which is then shown as JSON.
func (c *stepColumns) text(column format.Column[string], i int) string {
	switch value := c.rows.Value(column.Name(), i).(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		return string(format.AppendJSON(nil, value))
	}
}

// newGroup returns an empty group with the prompt of row i.
func (c *stepColumns) newGroup(i int) *group {
	g := &group{Prompt: c.promptIDs[i], Answer: shorten(c.text(format.Answer, i))}
	for _, message := range c.messages[i] {
		g.Turns = append(g.Turns, [2]string{message.Role, shorten(message.Content)})
	}
	if len(g.Turns) == 0 {
		g.Turns = [][2]string{{"", shorten(c.text(format.Prompt, i))}}
	}
	return g
}

func (c *stepColumns) newRollout(i int) *rollout {
	row := &rollout{
		Text:         c.text(format.Completion, i),
		Reward:       finiteOrNil(c.rewards, i),
		Advantage:    finiteOrNil(c.advantages, i),
		Dropped:      c.rows.Value(format.Keep.Name(), i) == false,
		Finish:       c.text(format.Finish, i),
		Extracted:    shorten(c.text(format.Extracted, i)),
		Reason:       shorten(c.text(format.Reason, i)),
		Role:         shorten(c.text(format.Role, i)),
		tokenIDs:     c.tokens[i],
		index:        i,
		hasAdvantage: isNonzero(c.advantages.Or(i, 0)) || slices.ContainsFunc(c.tokenAdvantages[i], isNonzero),
	}
	if c.correct.Has(i) {
		row.Correct = &c.correct.Values[i]
	}
	return row
}

func isNonzero[T float32 | float64](advantage T) bool {
	return math.Abs(float64(advantage)) > negligibleAdvantage
}

func finiteOrNil(cells format.Cells[float64], i int) *float64 {
	if !cells.Has(i) || !isFinite(cells.Values[i]) {
		return nil
	}
	return new(cells.Values[i])
}

// ownOpening returns the last message of row i's prompt as a turn, if the group shows a different last message.
// That happens when the episodes of a group begin in different states.
func (c *stepColumns) ownOpening(i int, g *group) []turn {
	prompt := c.messages[i]
	if len(prompt) == 0 {
		return nil
	}
	last := prompt[len(prompt)-1]
	opening := turn{Role: last.Role, Text: shorten(last.Content)}
	if opening.Text == g.Turns[len(g.Turns)-1][1] {
		return nil
	}
	return []turn{opening}
}

// episodeTurns returns the turns of row i. Its spans and rewards are for the policy's turns only, in order.
func (c *stepColumns) episodeTurns(i int) []turn {
	spans := c.turnSpans[i]
	rewards := c.turnRewards[i]
	var turns []turn
	for _, message := range c.turns[i] {
		t := turn{Role: message.Role, Text: shorten(message.Content)}
		if calls, found := message.More.Get("tool_calls"); found {
			t.Text += shorten(string(format.AppendJSON(nil, calls)))
		}
		if message.Role == "assistant" && len(spans) >= 2 {
			t.Span = spans[:2]
			spans = spans[2:]
		}
		if message.Role == "assistant" && len(rewards) > 0 {
			t.Reward = twoDecimals(rewards[0])
			rewards = rewards[1:]
		}
		turns = append(turns, t)
	}
	return turns
}

// shorten replaces the middle of a long text with an ellipsis.
func shorten(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	start := strings.ToValidUTF8(text[:maxTextBytes/2], "")
	end := strings.ToValidUTF8(text[len(text)-maxTextBytes/2:], "")
	return start + "\n[…]\n" + end
}

// splitIntoTokens replaces the rollout's text with its tokens and their values. Step holds the rows that it came from.
func (r *rollout) splitIntoTokens(step *format.Batch, t *tokenizer.Tokenizer) error {
	scan := format.NewScanner(step.Slice(r.index, r.index+1))
	logProbs := format.Logprobs.Lookup(scan).Values[0]
	advantages := format.TokenAdvantages.Lookup(scan).Values[0]
	mask := format.Mask.Lookup(scan).Values[0]
	if err := scan.Err(); err != nil {
		return err
	}

	r.Text = ""
	r.Tokens = tokenTexts(r.tokenIDs, t)
	for _, logProb := range logProbs {
		r.LogProbs = append(r.LogProbs, twoDecimals(logProb))
	}
	for _, advantage := range advantages {
		r.Advantages = append(r.Advantages, twoDecimals(advantage))
	}
	for i, trained := range mask {
		if !trained {
			r.Masked = append(r.Masked, i)
		}
	}
	return nil
}

// tokenTexts returns the text of each token. A character that is split over several tokens goes with the last of them.
func tokenTexts(ids []int32, t *tokenizer.Tokenizer) []string {
	texts := make([]string, len(ids))
	var pending []byte
	for i, id := range ids {
		pending = append(pending, t.TokenBytes(id)...)
		end := len(pending)
		if i < len(ids)-1 {
			end = endOfWholeCharacters(pending)
		}
		texts[i] = string(pending[:end])
		pending = pending[end:]
	}
	return texts
}

// endOfWholeCharacters returns the length of text without an unfinished UTF-8 character at its end.
func endOfWholeCharacters(text []byte) int {
	for start := len(text) - 1; start >= 0 && start > len(text)-utf8.UTFMax; start-- {
		if !utf8.RuneStart(text[start]) {
			continue
		}
		if !utf8.FullRune(text[start:]) {
			return start
		}
		break
	}
	return len(text)
}

// twoDecimals rounds a value to keep the page small. JSON has no NaN or infinity, which become 0 and a large number.
func twoDecimals(value float32) float64 {
	const largest = 1e9
	if math.IsNaN(float64(value)) {
		return 0
	}
	bounded := min(largest, max(-largest, float64(value)))
	return math.Round(bounded*100) / 100
}
