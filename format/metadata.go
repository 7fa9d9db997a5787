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

const (
	versionKey = "rlpipe.format"
	stagesKey  = "rlpipe.stages"
)

func encodeMetadata(stages []Stage) (arrow.Metadata, error) {
	text, err := json.Marshal(append([]Stage{}, stages...))
	if err != nil {
		return arrow.Metadata{}, fmt.Errorf("cannot record the stages' settings: %w", err)
	}
	return arrow.NewMetadata([]string{versionKey, stagesKey}, []string{strconv.Itoa(Version), string(text)}), nil
}

func decodeMetadata(metadata arrow.Metadata) ([]Stage, error) {
	if text, ok := metadata.GetValue(versionKey); ok {
		if version, err := strconv.Atoi(text); err != nil || version > Version {
			return nil, fmt.Errorf("it is in format version %q, and this rlpipe reads up to version %d; install a newer rlpipe",
				clip(text, 20), Version)
		}
	}
	// No result depends on the stages, so a record that does not parse is dropped.
	text, _ := metadata.GetValue(stagesKey)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var stages []Stage
	if decoder.Decode(&stages) != nil {
		stages = nil
	}
	return stages, nil
}
