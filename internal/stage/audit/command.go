// Package audit is rlpipe audit, which looks for reward hacking in a series of policies. It compares the
// rubric scores of the proxy, which is the judge that training used, with those of a panel of other judges.
package audit

import (
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// Config holds the flags of rlpipe audit. A judge's scores are in the column NAME_scores.
type Config struct {
	Proxy string // the name of the judge that training used
	Panel string // the names of the other judges, with commas between
}

// Command returns rlpipe audit.
func Command() cli.Command {
	var config Config
	return cli.Command{
		Name:    "audit",
		Summary: "look for reward hacking of a rubric, over the policies of a run",
		Description: `Reads the columns policy and rubric, and NAME_scores for each judge. The proxy is the judge that
training used, and the panel are other judges. For each policy, audit reports the reward by the proxy,
the reward by the unanimous panel, and how much of what the proxy newly credits the whole panel rejects.`,
		Example: "rlpipe audit judged.parquet --proxy small --panel a,b,c",
		Table:   true,
		Flags: []*cli.Flag{
			cli.String(&config.Proxy, "proxy", "proxy", "the `NAME` of the judge that training used"),
			cli.String(&config.Panel, "panel", "panel1,panel2,panel3", "the `NAMES` of the other judges"),
		},
		Run: func(s *cli.Stage) error { return run(s, config) },
	}
}

func run(s *cli.Stage, config Config) error {
	auditor := newAuditor(config.Proxy, strings.Split(config.Panel, ","))
	err := s.Map(func(rows *format.Batch) (*format.Batch, error) { return nil, auditor.add(rows) })
	if err != nil {
		return err
	}
	report, err := auditor.report()
	if err != nil {
		return err
	}
	return s.Write(report)
}
