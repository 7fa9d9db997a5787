// Package page makes one self-contained web page of training runs, with their curves, warnings and rollouts.
//
// A [Loader] reads each run into a [Run], and [Write] puts those into page.html as JSON. The scripts in this folder
// draw everything in the browser, starting from page.js.
package page

import (
	"crypto/sha256"
	_ "embed" // for the page's template, style and scripts
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"strings"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	styleSheet string
	//go:embed dom.js
	domScript string
	//go:embed charts.js
	chartsScript string
	//go:embed rollouts.js
	rolloutsScript string
	//go:embed overview.js
	overviewScript string
	//go:embed page.js
	pageScript string
)

// A Run is all that the page shows of one run, or of another trainer's rollouts.
type Run struct {
	Name  string `json:"name"`
	About string `json:"about"` // a line for the legend
	// Family is the same for runs that differ only in their seed, which the charts draw as one line.
	Family   string             `json:"family"`
	Curves   map[string][]Point `json:"curves"`
	Times    []Time             `json:"times"`
	Troubles []Trouble          `json:"troubles"`
	// StepOffset is what the page adds to the column "step" of the files, so that a run's steps count from 1.
	StepOffset int64 `json:"stepOffset"`
	// Steps lists the steps whose rollouts are on the page.
	Steps []int64 `json:"steps"`
	// Prompts maps the id of a prompt to those of Steps in which it appears.
	Prompts map[string][]int64 `json:"prompts"`
	// Notes tell the reader what the page leaves out.
	Notes []string `json:"notes"`

	groups     map[int64][]*group // each step's groups
	benchmarks []benchmark
	// trainsOnFlatGroups says that a group whose rewards are all equal is still trained on.
	trainsOnFlatGroups bool

	// These decide which runs are seeds of one method.
	settings string // all settings but the seed; empty for another trainer's rollouts
	seed     string // the --seed of each stage, with spaces between
	// ownColumns are the columns of the first rollouts that come from the user's data or stages, not rlpipe.
	ownColumns []string
}

func newRun(name string) *Run {
	return &Run{Name: name, Curves: map[string][]Point{}, Prompts: map[string][]int64{}, groups: map[int64][]*group{}}
}

// A Point of a curve is [step, value], or [step, value, low, high] if it has a confidence interval.
// It is a slice because that makes the shortest JSON.
type Point []float64

func (p Point) step() float64     { return p[0] }
func (p Point) value() float64    { return p[1] }
func (p Point) hasInterval() bool { return len(p) == 4 }
func (p Point) high() float64     { return p[3] }

// A Time is the mean time that a stage takes in a step.
type Time struct {
	Stage   string  `json:"stage"`
	Seconds float64 `json:"seconds"`
}

// templateData is what page.html is filled with.
type templateData struct {
	Title  string
	Policy string // the Content-Security-Policy
	Style  template.CSS
	Script template.JS
	Data   pageData
	Blocks []rolloutBlock
}

// pageData is the JSON that the page parses when it opens.
type pageData struct {
	Benchmarks []benchmark `json:"benchmarks"`
	Runs       []*Run      `json:"runs"`
	Version    string      `json:"version"`
}

// A rolloutBlock is the rollouts of one step. The page parses it only when the reader asks for that step.
type rolloutBlock struct {
	ID     string
	Groups []*group
}

// Write writes the page of runs. Version is empty for a page in a file. For a [Server]'s page it is the [Version]
// of the runs, and the page then updates itself whenever the server reports a different version.
func Write(w io.Writer, runs []*Run, version string) error {
	assignFamilies(runs)
	var names []string
	var blocks []rolloutBlock
	for i, r := range runs {
		names = append(names, r.Name)
		for _, step := range r.Steps {
			blocks = append(blocks, rolloutBlock{ID: fmt.Sprintf("rollouts-%d-%d", i, step), Groups: r.groups[step]})
		}
	}
	script := strings.Join([]string{domScript, chartsScript, rolloutsScript, overviewScript, pageScript}, "\n")

	page, err := template.New("").Funcs(template.FuncMap{"json": inlineJSON}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return page.Execute(w, templateData{
		Title:  strings.Join(names, ", "),
		Policy: securityPolicy(script),
		Style:  template.CSS(styleSheet),
		Script: template.JS(script),
		Data:   pageData{Benchmarks: benchmarkCharts(runs), Runs: runs, Version: version},
		Blocks: blocks,
	})
}

// inlineJSON encodes a value for a <script> element. json.Marshal escapes <, > and &, so no text can end the element.
func inlineJSON(value any) (template.JS, error) {
	text, err := json.Marshal(value)
	return template.JS(text), err
}

// securityPolicy lets the page run only its own script, and connect only to the server that it came from.
// The page holds text that a model wrote, which may be anything.
func securityPolicy(script string) string {
	sum := sha256.Sum256([]byte(script))
	hash := base64.StdEncoding.EncodeToString(sum[:])
	return "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; script-src 'sha256-" + hash + "'"
}
