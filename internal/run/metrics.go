package run

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// A Metric is one field of a step's line in metrics.jsonl. Its value is
// anything that JSON can hold; nil, NaN and the infinities are written as null.
type Metric struct {
	Name  string
	Value any
}

// metricsLine puts step first and the rest in the order given.
func metricsLine(step int64, metrics []Metric) ([]byte, error) {
	line := fmt.Appendf(nil, `{"step":%d`, step)
	seen := map[string]bool{"step": true}
	for _, m := range metrics {
		if seen[m.Name] {
			return nil, fmt.Errorf("metric %q is given twice", m.Name)
		}
		seen[m.Name] = true
		name, _ := json.Marshal(m.Name) // a string always encodes
		value, err := json.Marshal(m.Value)
		if _, nonFinite := errors.AsType[*json.UnsupportedValueError](err); nonFinite {
			value = []byte("null")
		} else if err != nil {
			return nil, fmt.Errorf("metric %q: %w", m.Name, err)
		}
		line = fmt.Appendf(line, ",%s:%s", name, value)
	}
	return append(line, "}\n"...), nil
}

func (d Dir) appendMetrics(line []byte) error {
	f, err := os.OpenFile(d.path(metricsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Write(line); err != nil {
		return err
	}
	afterChange()
	if err := fsync(f); err != nil {
		return err
	}
	return syncDir(string(d))
}

// trimMetrics drops the lines of step next and later, and a torn last line.
func (d Dir) trimMetrics(next int64) error {
	data, err := os.ReadFile(d.path(metricsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var kept []byte
	for line := range bytes.Lines(data) {
		var fields struct{ Step *int64 }
		err := json.Unmarshal(line, &fields)
		line, whole := bytes.CutSuffix(line, []byte("\n"))
		if torn := err != nil && !whole; !torn && (fields.Step == nil || *fields.Step < next) {
			kept = append(append(kept, line...), '\n')
		}
	}
	if bytes.Equal(kept, data) {
		return nil
	}
	return writeFile(d.path(metricsFile), func(w io.Writer) error {
		_, err := w.Write(kept)
		return err
	})
}
