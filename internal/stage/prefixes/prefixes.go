// Package prefixes is the command that writes an adapter of new soft prefixes.
package prefixes

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// Config holds the flags of prefixes.
type Config struct {
	Model, Output string
	Count, Length int
	Seed          int64
}

// Run writes the adapter's folder, which appears only on success.
func Run(s *cli.Stage, c Config) error {
	if c.Output == "" {
		return cli.Usagef("give -o DIR")
	}
	if err := cli.RefuseFullFolder(c.Output); err != nil {
		return err
	}
	source, err := policy.StageFinder(s).Find(policy.Choice{Model: c.Model})
	if err != nil {
		return err
	}
	if source.Base.Adapter != "" || source.Run != "" {
		return fmt.Errorf("%s is a run or an adapter, and prefixes go on a whole model; rlpipe export makes one", c.Model)
	}
	base := source.Base.Model
	files, err := model.OpenFiles(base.Dir)
	if err != nil {
		return err
	}
	defer files.Close()
	if err := adapter.CheckTakesPrefixes(files.Config); err != nil {
		return err
	}
	pool := adapter.NewSoftPrefixes(adapter.SoftPrefixes{Count: c.Count, Length: c.Length}, files, c.Seed)
	return s.Publish(c.Output, func(add folder.Writer) error {
		return pool.Save(add, files.Config, adapter.Base{Name: base.Name, Revision: base.Revision})
	})
}
