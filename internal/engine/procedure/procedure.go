// Package procedure has the choices of update --procedure: methods that change the weights or the optimizer between the
// optimizer's steps. Each is a [train.Procedure] in a file of its own. They are part of the engine because they run
// programs on the device.
package procedure

import (
	"github.com/rlpipe/rlpipe/internal/base/method"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

// Table lists the procedures.
var Table = method.NewRegistry("procedure",
	plainMethod,
	prepoMethod,
	rankOneMethod,
	restartMethod,
)

var plainMethod = method.Entry[train.Procedure]{
	Name:    "plain",
	Summary: "one update for each mini-batch",
	New:     func() train.Procedure { return train.Plain{} },
}

// endsPeriod reports whether a step, which counts from 0, is the last of a period.
func endsPeriod(step int64, period int) bool { return (step+1)%int64(period) == 0 }

// sumOfSquares is a scalar, whatever the shape of x.
func sumOfSquares(x *g.Node) *g.Node { return g.Reshape(g.Sum(g.Reshape(g.Mul(x, x), -1))) }
