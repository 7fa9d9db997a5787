//go:build soak

package test

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestSoakInstallsTrainWithTheCheckoutGone(t *testing.T) {
	s := newShell(t)
	root, err := filepath.Abs("..")
	s.check(err)
	s.run(fmt.Sprintf("unset GOMAXPROCS; git clone --quiet %q checkout; make -s -C checkout install PREFIX=$PWD/prefix; make -s -C checkout dist; "+
		"mkdir unpacked; tar -xzf checkout/dist/*.tar.gz -C unpacked; rm -rf checkout", "file://"+root))
	s.match(s.run("ls unpacked").stdout, `\Arlpipe-[^\n]+\n\z`)
	for i, prefix := range []string{"prefix", "unpacked/*"} {
		run := fmt.Sprint("run", i)
		s.run(fmt.Sprintf(`PATH=$(echo $PWD/%s/bin):${PATH#*:}; rlpipe run grpo DATA=data.jsonl STEPS=3 RUN=%s %s; rlpipe report %[2]s; rlpipe export %[2]s -o %[2]s/model`, prefix, run, small))
		s.wantSameWeights(false, run+"/policy/000001", run+"/latest")
	}
}
