package format

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// Version is the version of the stream format that this package writes, and
// the newest that it reads.
const Version = 1

// A Stage is the record that one command leaves in the metadata of the rows that have been through it.
type Stage struct {
	Name     string         `json:"name"`
	Settings map[string]any `json:"settings"` // by flag name; numbers are read back as json.Number
}

// The keys in the metadata of Arrow and Parquet.
const (
	versionKey = "rlpipe.format"
	stagesKey  = "rlpipe.stages"
)

func encodeMetadata(stages []Stage) (arrow.Metadata, error) {
	if stages == nil {
		stages = []Stage{} // so that it is written as [] and not as null
	}
	text, err := json.Marshal(stages)
	if err != nil {
		return arrow.Metadata{}, fmt.Errorf("cannot record the stages' settings: %w", err)
	}
	return arrow.NewMetadata([]string{versionKey, stagesKey}, []string{strconv.Itoa(Version), string(text)}), nil
}

// decodeMetadata refuses a newer format, and returns the stage records. Either key may be missing.
func decodeMetadata(metadata arrow.Metadata) ([]Stage, error) {
	if text, ok := metadata.GetValue(versionKey); ok {
		version, err := strconv.Atoi(text)
		if err != nil || version > Version {
			const maxShown = 20
			return nil, fmt.Errorf("it is in format version %q, and this rlpipe reads up to version %d; "+
				"install a newer rlpipe", clip(text, maxShown), Version)
		}
	}
	// No result depends on the records, so any that do not parse are dropped.
	text, _ := metadata.GetValue(stagesKey)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var stages []Stage
	if decoder.Decode(&stages) != nil {
		stages = nil
	}
	return stages, nil
}
