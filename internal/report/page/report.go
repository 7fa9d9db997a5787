// Package page makes one self-contained web page of runs: their curves, their troubles and their rollouts.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"strings"
)

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	style string
	//go:embed dom.js
	domScript string
	//go:embed charts.js
	chartsScript string
	//go:embed browser.js
	browserScript string
	//go:embed page.js
	pageScript string
)

// A Run is all that the page shows of one run, or of another trainer's rollouts.
type Run struct {
	Name  string `json:"name"`
	About string `json:"about"`
	// Family is the same for runs that differ only in their seed.
	Family   string             `json:"family"`
	Curves   map[string][]Point `json:"curves"`
	Times    []Time             `json:"times"`
	Troubles []Trouble          `json:"troubles"`
	// StepOffset is how far the page's steps are ahead of the column step in the files.
	StepOffset int64 `json:"stepOffset"`
	// Steps lists those with rollouts on the page, and Prompts those of them that each prompt is in.
	Steps   []int64            `json:"steps"`
	Prompts map[string][]int64 `json:"prompts"`
	Notes   []string           `json:"notes"` // on what the rollouts leave out

	groups   map[int64][]*group
	settings string // all but the seed
	seed     string
	// ownColumns are those of the first rollouts that rlpipe does not define: the data's, and those of a user's stage.
	ownColumns []string

	benchmarks      []benchmark
	flatGroupsTeach bool
}

// A Point is a step and a value, perhaps with the ends of an interval.
type Point []float64

// A Time is a stage's mean seconds in a step.
type Time struct {
	Stage   string  `json:"stage"`
	Seconds float64 `json:"seconds"`
}

// A block is one step's rollouts. The page parses it only when it is shown.
type block struct {
	ID     string
	Groups []*group
}

// Write writes the page. With a version, the page fetches the newer one when /version gives another.
func Write(w io.Writer, runs []*Run, version string) error {
	nameFamilies(runs)
	var blocks []block
	var names []string
	for i, r := range runs {
		for _, step := range r.Steps {
			blocks = append(blocks, block{fmt.Sprintf("rollouts-%d-%d", i, step), r.groups[step]})
		}
		names = append(names, r.Name)
	}
	script := strings.Join([]string{domScript, chartsScript, browserScript, pageScript}, "\n")
	sum := sha256.Sum256([]byte(script))
	// json.Marshal escapes <, > and &, so no text can end its element. The policy runs no other script anyway.
	page, err := template.New("").Funcs(template.FuncMap{"json": func(value any) (template.JS, error) {
		text, err := json.Marshal(value)
		return template.JS(text), err
	}}).Parse(pageText)
	if err != nil {
		return err
	}
	return page.Execute(w, map[string]any{
		"Title": strings.Join(names, ", "), "Style": template.CSS(style), "Script": template.JS(script), "Blocks": blocks,
		"Policy": "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'",
		"Data":   map[string]any{"runs": runs, "benchmarks": benchmarksOf(runs), "version": version},
	})
}
