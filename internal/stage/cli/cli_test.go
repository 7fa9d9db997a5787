package cli_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"scale": scale, "total": total, "settings": settings})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true})
}

// scale is a middle stage. It fails on a negative reward, and panics on 13.
func scale() {
	var factor float64
	var mark string
	cli.Main(cli.Command{
		Name:    "scale",
		Summary: "multiply every reward",
		Example: "scale --by 2 rows.jsonl",
		Flags: []*cli.Flag{
			cli.Float(&factor, "by", 1, "the `FACTOR`").Min(0).Max(10),
			cli.String(&mark, "mark", "", "a `FILE` to make at exit"),
		},
		Run: func(s *cli.Stage) error {
			if mark != "" {
				s.OnExit(func() { _ = os.WriteFile(mark, nil, 0o666) })
			}
			return s.Map(func(rows *format.Batch) (*format.Batch, error) {
				rewards, err := format.Reward.Get(rows)
				if err != nil {
					return nil, err
				}
				for i, reward := range rewards {
					if reward < 0 {
						return nil, fmt.Errorf("%s: negative\nreward \x1b[2J", rows.Where(i))
					}
					if reward == 13 {
						rewards[int(reward)]++ // out of range
					}
					rewards[i] *= factor
				}
				s.Notef("%d rows", rows.Len())
				return format.Reward.Set(rows, rewards, nil), nil
			})
		},
	})
}

// total is a last stage, which stops gracefully on a signal.
func total() {
	cli.Main(cli.Command{Name: "total", NoOutput: true, Graceful: true, Run: func(s *cli.Stage) error {
		for {
			rows, err := s.NextStep()
			if errors.Is(err, io.EOF) {
				fmt.Printf("live %v, %s\n", s.InputIsPipe(), format.AppendJSON(nil, s.Records()))
				return nil
			}
			if err != nil {
				return err
			}
			s.Warnf("%d rows", rows.Len())
		}
	}})
}

// settings is a first stage, which writes its flags as a table.
func settings() {
	var model, device, dtype, run, checker string
	var stops []string
	var seed int64
	var n int
	var raw bool
	var timeout time.Duration
	cli.Main(cli.Command{Name: "settings", NoInput: true, Table: true,
		Flags: []*cli.Flag{
			cli.ModelFlag(&model), cli.RunFlag(&run), cli.SeedFlag(&seed), cli.DeviceFlag(&device), cli.DTypeFlag(&dtype),
			cli.Int(&n, "n", 1, "count"), cli.Strings(&stops, "stop", "text"), cli.Bool(&raw, "raw", "switch"),
			cli.Duration(&timeout, "timeout", time.Second, "limit"),
			cli.String(&checker, "checker", "", "text").Once("join them with +"),
		},
		Run: func(s *cli.Stage) error {
			s.Record("source", fmt.Sprint(s.Given("model")))
			asJSON := format.AppendJSON(nil, s.Records()[0].Settings)
			return s.Write(format.New(1).With("settings", []any{string(asJSON)}))
		},
	})
}
