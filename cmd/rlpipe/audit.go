package main

import (
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/judge"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

func auditCommand() cli.Command {
	var audit judge.Audit
	var panel string
	return cli.Command{
		Name:    "audit",
		Summary: "look for the hacking of a rubric, over a run's policies",
		Description: `Reads policy, rubric, and each judge's NAME_scores. For each policy it reports the reward by the proxy and by the
unanimous panel, and the share of the proxy's new credits that the whole panel rejects.`,
		Example: "rlpipe audit judged.parquet --proxy small --panel a,b,c", Table: true,
		Flags: []*cli.Flag{
			cli.String(&audit.Proxy, "proxy", "proxy", "the `NAME` of the judge that training used"),
			cli.String(&panel, "panel", "panel1,panel2,panel3", "the `NAMES` of the others"),
		},
		Run: func(s *cli.Stage) error {
			audit.Panel = strings.Split(panel, ",")
			if err := s.Map(func(rows *format.Batch) (*format.Batch, error) { return nil, audit.Add(rows) }); err != nil {
				return err
			}
			report, err := audit.Report()
			if err != nil {
				return err
			}
			return s.Write(report)
		},
	}
}
