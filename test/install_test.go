//go:build soak

package test

import (
	"fmt"
	"path/filepath"
	"testing"
)

// buildAndRemoveCheckout installs a repository's last commit into prefix/, and unpacks its release into unpacked/.
const buildAndRemoveCheckout = `
unset GOMAXPROCS
git clone --quiet %q checkout
make -s -C checkout install PREFIX=$PWD/prefix
make -s -C checkout dist
mkdir unpacked
tar -xzf checkout/dist/*.tar.gz -C unpacked
rm -rf checkout`

// trainWithInstallation puts an installation in place of the tests' own binaries, which come first in PATH.
const trainWithInstallation = `
PATH=$(echo $PWD/%[1]s/bin):${PATH#*:}
rlpipe run grpo DATA=data.jsonl STEPS=3 RUN=%[2]s %[3]s
rlpipe report %[2]s
rlpipe export %[2]s -o %[2]s/model`

func TestSoakInstallsTrainWithTheCheckoutGone(t *testing.T) {
	s := newShell(t)
	root, err := filepath.Abs("..")
	s.check(err)
	s.run(fmt.Sprintf(buildAndRemoveCheckout, "file://"+root))
	s.match(s.run("ls unpacked").stdout, `\Arlpipe-[^\n]+\n\z`)

	for i, installation := range []string{"prefix", "unpacked/*"} {
		run := fmt.Sprint("run", i)
		s.run(fmt.Sprintf(trainWithInstallation, installation, run, small))
		s.wantSameWeights(false, run+"/policy/000001", run+"/latest")
	}
}
