package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
	"github.com/rlpipe/rlpipe/pipelines"
)

// maxPoints is Slurm's usual limit on an array.
const maxPoints = 1000

// A point is one job's settings, and what the recipe makes of them.
type point struct {
	settings   []string
	model, run string
	trains     bool
	helpers    []string // the models of its judges and advisers
}

// resolve has the recipe check the settings, and fill in its defaults. It downloads no model.
func resolve(recipe pipelines.Recipe, settings []string) (point, error) {
	var out bytes.Buffer
	script := recipe.Preamble() + `
printf '%s\0' "$MODEL" "$RUN" "$trains"
for name in "${helpers[@]}"; do printf '%s ' "${!name}"; done`
	if err := runScript(script, settings, &out, "HF_HUB_OFFLINE=1"); err != nil {
		return point{}, err
	}
	values := strings.Split(out.String(), "\x00")
	return point{settings, values[0], values[1], values[2] != "", strings.Fields(values[3])}, nil
}

var unfitForNames = regexp.MustCompile(`[^\w=.,:+-]`)

// combinations lists every choice of one value from each sweep, as settings.
func combinations(sweeps []string) ([][]string, error) {
	all := [][]string{nil}
	for _, sweep := range sweeps {
		name, values, found := strings.Cut(sweep, "=")
		if !found || name == "RUN" {
			return nil, wrongUsage("--sweep takes a setting other than RUN with its values, such as SEED=0,1,2, not %q", sweep)
		}
		var longer [][]string
		for _, chosen := range all {
			for value := range strings.SplitSeq(values, ",") {
				longer = append(longer, append(slices.Clone(chosen), name+"="+value))
			}
		}
		if all = longer; len(all) > maxPoints {
			return nil, wrongUsage("the sweep has more than %d jobs", maxPoints)
		}
	}
	return all, nil
}

// A job is what is submitted: one point, or an array of them.
type job struct {
	*runRequest
	points []point
	log    string // a pattern of sbatch's
	home   string // where its logs go
}

func planJob(r *runRequest) (*job, error) {
	whole, err := resolve(r.recipe, r.settings)
	if err != nil {
		return nil, err
	}
	name := filepath.Clean(cmp.Or(whole.run, r.recipe.Name))
	if !whole.trains && whole.run != "" {
		name += "." + r.recipe.Name
	}
	j := &job{runRequest: r, points: []point{whole}, log: strings.ReplaceAll(name, "%", "%%"), home: filepath.Dir(name)}
	if r.sweeps == nil {
		return j, nil
	}
	j.points, j.log, j.home = nil, j.log+"/%a", name
	all, err := combinations(r.sweeps)
	for _, chosen := range all {
		settings := slices.Concat(r.settings, chosen)
		if whole.trains {
			settings = append(settings, "RUN="+filepath.Join(name, unfitForNames.ReplaceAllString(strings.Join(chosen, ","), "_")))
		}
		p, err := resolve(r.recipe, settings)
		if err != nil {
			return nil, err
		} else if whole.trains && slices.ContainsFunc(j.points, func(other point) bool { return other.run == p.run }) {
			return nil, wrongUsage("two jobs of the sweep would share the run %s", p.run)
		}
		j.points = append(j.points, p)
	}
	return j, err
}

var plainDirective = regexp.MustCompile(`^[\w=:,@/.%+-]+$`)

// directives quotes flags as sbatch reads them in a script.
func directives(flags ...string) (string, error) {
	var words []string
	for _, flag := range flags {
		if strings.ContainsAny(flag, "\"\\\n\r") {
			return "", wrongUsage("sbatch cannot take a double quote, a backslash or a line break, as in %q", flag)
		} else if !plainDirective.MatchString(flag) {
			flag = `"` + flag + `"`
		}
		words = append(words, flag)
	}
	return "#SBATCH " + strings.Join(words, " ") + "\n", nil
}

func (j *job) script() (string, error) {
	name := "rlpipe-" + j.recipe.Name
	flags := []string{"--job-name=" + name, "--requeue", "--signal=B:USR1@120", "--open-mode=append", "--output=" + j.log + ".log"}
	dir, err := binDir()
	if err != nil {
		return "", err
	}
	command := []string{filepath.Join(dir, "rlpipe"), "run", j.recipe.Name}
	if j.samplers > 0 {
		flags, command = append(flags, fmt.Sprint("--ntasks=", j.samplers+1)), append(command, fmt.Sprint("--samplers=", j.samplers))
	}
	if j.sweeps != nil {
		flags = append(flags, fmt.Sprint("--array=0-", len(j.points)-1))
	}
	header, err := directives(append(flags, j.sbatch...)...)
	script := "#!/usr/bin/env bash\n" + header + "\ncase ${SLURM_ARRAY_TASK_ID:-0} in\n"
	for i, p := range j.points {
		own := slices.Clone(command)
		if p.trains {
			own = append(own, "EVAL_WITH="+pipelines.Words(j.evalCommand(name, p)...))
		}
		pattern := fmt.Sprint(i)
		if j.sweeps == nil {
			pattern = "*"
		}
		script += fmt.Sprintf("  %s) run=%s command=(%s) ;;\n", pattern, pipelines.Words(p.run), pipelines.Words(append(own, p.settings...)...))
	}
	return script + "esac\n" + pipelines.SlurmJob(), err
}

// evalCommand submits an evaluation like the job itself, but as one task that nothing waits for.
func (j *job) evalCommand(name string, p point) []string {
	own := slices.DeleteFunc(slices.Clone(j.sbatch), func(flag string) bool {
		return flag == "--wait" || flag == "-W" || flag == "--parsable" || strings.HasPrefix(flag, "--array=")
	})
	log := strings.ReplaceAll(filepath.Clean(p.run), "%", "%%") + ".eval.log"
	return slices.Concat([]string{"sbatch"}, own, []string{"--job-name=" + name + "-eval", "--nodes=1", "--ntasks=1", "--requeue", "--open-mode=append", "--output=" + log})
}

// helpers lists the judges and advisers that the job loads itself. With a server, their names may be the server's own.
func (j *job) helpers() []string {
	var names []string
	for _, p := range j.points {
		if !namesServer.MatchString(strings.Join(p.settings, " ")) {
			names = append(names, p.helpers...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		_, notLocal := os.Stat(name)
		return notLocal == nil || !strings.Contains(name, "/") // such as "base"
	})
}

var namesServer = regexp.MustCompile(`(?i)--server|\bserver=\S`)

// fetch gets now what the job needs, as its node may have no network.
func (j *job) fetch(ctx context.Context, log io.Writer) error {
	if _, err := plugin.Find("auto"); err != nil {
		return err
	}
	progress := func(line string) { fmt.Fprintln(log, "rlpipe:", line) }
	for _, p := range j.points {
		if _, err := os.Stat(p.model); err == nil || p.model == "" {
			continue
		}
		if _, err := hub.Resolve(ctx, p.model, "", progress); err != nil {
			return err
		}
	}
	for _, name := range j.helpers() {
		if _, err := hub.Resolve(ctx, name, "", progress); err != nil {
			return err
		}
	}
	return os.MkdirAll(j.home, 0o777) // Slurm drops a job whose log has no folder
}

func submit(c *urfave.Context, r *runRequest) error {
	j, err := planJob(r)
	if err != nil {
		return err
	}
	script, err := j.script()
	if err != nil {
		return err
	} else if r.print {
		_, err = io.WriteString(c.App.Writer, script)
		return err
	}
	sbatch := exec.Command("sbatch")
	if sbatch.Err != nil {
		return errors.New("sbatch is not on PATH; --print writes the job's script, to submit elsewhere")
	} else if err := j.fetch(c.Context, c.App.ErrWriter); err != nil {
		return err
	}
	fmt.Fprintf(c.App.ErrWriter, "rlpipe: the log is %s.log\n", strings.NewReplacer("%%", "%", "%a", "N").Replace(j.log))
	sbatch.Stdin, sbatch.Stdout, sbatch.Stderr = strings.NewReader(script), os.Stdout, os.Stderr
	return passStatus(sbatch.Run())
}
