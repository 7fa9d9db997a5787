package main

import (
	"fmt"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// checkDevice is how rlpipe doctor, which is built without XLA, learns that programs compile and run.
func checkDevice(o *options) error {
	engine, err := model.OpenEngine(o.device, o.dtype, 1)
	if err != nil {
		return err
	}
	in := xla.Values{"x": engine.Device.Floats([]float32{3, 4}, 1, 2)}
	out, err := engine.Device.Run("check", func() g.Program {
		return g.Build(g.Named{"y": engine.Ops.Project(in.Param("x"), nn.Linear{Weight: in.Param("x")})[0]}, nil)
	}, in)
	if err != nil {
		return err
	}
	y, err := out["y"].Floats()
	if err != nil {
		return err
	} else if y[0] != 25 {
		return fmt.Errorf("on %s, 3*3 + 4*4 came out as %g", engine, y[0])
	}
	_, err = fmt.Printf("a program ran on %s\n", engine)
	return err
}
