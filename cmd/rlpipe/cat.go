package main

import (
	"errors"
	"io"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/shard"
)

func catCommand() cli.Command {
	var merge bool
	return cli.Command{
		Name:        "cat",
		Summary:     "show, convert or merge streams",
		Description: "Writes the rows of its inputs, one after the other, in any format.",
		Example:     "rlpipe cat runs/first/rollouts/000012.parquet\nrlpipe cat --merge shard-*.arrow | advantage | update",
		Flags:       []*cli.Flag{cli.Bool(&merge, "merge", "read the shards of sample --shard side by side, and write what one process would have")},
		Run: func(s *cli.Stage) error {
			if !merge {
				return s.Map(func(rows *format.Batch) (*format.Batch, error) { return rows, nil })
			} else if len(s.Args()) == 0 {
				return cli.Usagef("--merge needs the shards' files or named pipes")
			}
			var shards []format.Source
			for _, path := range s.Args() {
				shards = append(shards, &lateFile{stage: s, path: path})
			}
			return s.Relay(shard.Merge(shards))
		},
	}
}

// A lateFile is opened by its first Next, as opening a named pipe waits for its writer.
type lateFile struct {
	stage *cli.Stage
	path  string
	file  *cli.File
}

func (f *lateFile) Next() (rows *format.Batch, err error) {
	if f.file == nil {
		if f.file, err = f.stage.Open(f.path); err != nil {
			return nil, err
		}
	}
	if rows, err = f.file.Next(); errors.Is(err, io.EOF) {
		f.file.Close()
	}
	return rows, err
}
