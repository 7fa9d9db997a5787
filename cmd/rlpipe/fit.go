package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/probe"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

type fitter struct {
	spec, target, from, run string
	weights, list           bool

	head  probe.Head
	state run.State
	names []string // of each feature
}

func fitCommand() cli.Command {
	f := fitter{state: run.State{}}
	return cli.Command{
		Name:    "fit",
		Summary: "fit a small head to columns, step after step",
		Description: `Adds TARGET_fit: what the head, as fitted to the earlier steps, makes of each row. Then it learns from the step.
With --weights it learns from all the rows, and writes its weights in their place.`,
		Example: "score --feature mean-hidden | rlpipe fit --predict reward --from prompt_hidden\nrlpipe fit bursts.csv --predict accuracy --from p,v,d,level --weights",
		TimedAs: cli.Named("fit"),
		Flags: []*cli.Flag{
			cli.String(&f.target, "predict", "", "the `TARGET` column").Fixed(),
			cli.String(&f.from, "from", "", "the `COLUMNS` of numbers, or of lists of them, with commas between").Fixed(),
			cli.String(&f.spec, "head", "linear", "the head, as `NAME[:key=value,...]`"),
			cli.Bool(&f.weights, "weights", "write the fitted weights, and not the rows"),
			cli.RunFlag(&f.run),
			cli.Bool(&f.list, "list", "list the heads and their settings").Unrecorded(),
		},
		Run: f.fitAll,
	}
}

var columnName = regexp.MustCompile(`^\w[\w -]*$`) // it also names a folder

func (f *fitter) fitAll(s *cli.Stage) (err error) {
	if f.list {
		return probe.Heads.List(os.Stdout)
	} else if !columnName.MatchString(f.target) || f.from == "" {
		return cli.Usagef("give --predict COLUMN and --from COLUMNS")
	} else if f.head, err = probe.Heads.New(f.spec); err != nil {
		return cli.Usagef("%v", err)
	} else if f.weights {
		return f.writeWeights(s)
	}
	spelled, _ := probe.Heads.Canonical(f.spec) // New has checked it
	s.Fix("--head", spelled)
	memory := cli.Memory{Stage: s, Run: run.Dir(f.run), Name: f.target + "_fit", State: f.state}
	return s.MapSteps(func(rows *format.Batch) (*format.Batch, error) {
		values, none := make([]float64, rows.Len()), slices.Repeat([]bool{true}, rows.Len())
		err := memory.Use(rows, func(int64) error {
			places, features, targets, err := f.examples(rows)
			if err != nil || places == nil {
				return err
			}
			for i, value := range f.head.Judge(f.state, features, targets) {
				values[places[i]], none[places[i]] = value, math.IsNaN(value)
			}
			f.head.Learn(f.state, features, targets)
			return nil
		})
		return format.NewColumn[float64](memory.Name).Set(rows, values, none), err
	})
}

func (f *fitter) writeWeights(s *cli.Stage) error {
	for {
		rows, err := s.NextStep()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if _, features, targets, err := f.examples(rows); err != nil {
			return err
		} else if targets != nil {
			f.head.Learn(f.state, features, targets)
		}
	}
	if f.names == nil {
		return fmt.Errorf("no row has both %s and its features", f.target)
	}
	var table []format.Object
	for output, weights := range f.head.Weights(f.state, len(f.names)) {
		for i, name := range append([]string{"bias"}, f.names...) {
			table = append(table, format.Object{{Name: "output", Value: output}, {Name: "feature", Value: name}, {Name: "weight", Value: weights[i]}})
		}
	}
	return s.Write(format.FromRows(table))
}

// examples passes over the rows that lack the target or a feature.
func (f *fitter) examples(rows *format.Batch) (places []int, features [][]float64, targets []float64, err error) {
	all, noTarget, err := format.NewColumn[float64](f.target).Nullable(rows)
	if err != nil {
		return nil, nil, nil, err
	}
	for i, target := range all {
		x, names, err := f.features(rows, i)
		if err != nil {
			return nil, nil, nil, err
		} else if noTarget[i] || x == nil {
			continue
		}
		if f.names = names; f.state["width"] == nil {
			f.state["width"] = []float32{float32(len(x))}
		}
		if width := int(f.state["width"][0]); len(x) != width {
			err = fmt.Errorf("the row has %d features, and earlier ones had %d", len(x), width)
		} else if slices.ContainsFunc(append([]float64{target}, x...), func(value float64) bool { return !(math.Abs(value) < 1e30) }) {
			err = errors.New("the target or a feature is not a number within ±1e30")
		} else {
			err = f.head.Check(target)
		}
		if err != nil {
			return nil, nil, nil, fmt.Errorf("%s: %w", rows.Where(i), err)
		}
		places, features, targets = append(places, i), append(features, x), append(targets, target)
	}
	return places, features, targets, nil
}

func (f *fitter) features(rows *format.Batch, i int) (x []float64, names []string, err error) {
	for name := range strings.SplitSeq(f.from, ",") {
		if _, isList := rows.Value(name, i).([]any); !isList {
			values, none, err := format.NewColumn[float64](name).Nullable(rows.Slice(i, i+1))
			if err != nil || none[0] {
				return nil, nil, err
			}
			x, names = append(x, values[0]), append(names, name)
			continue
		}
		values, err := format.FloatsAt(format.NewColumn[[]float32](name), rows, i)
		if err != nil || len(values) == 0 {
			return nil, nil, err
		}
		for at, value := range values {
			x, names = append(x, value), append(names, fmt.Sprintf("%s[%d]", name, at))
		}
	}
	return x, names, nil
}
