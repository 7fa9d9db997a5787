package policy

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// mediaColumns are where TRL and verl keep the part of a prompt that is not text.
var mediaColumns = []string{"images", "image", "videos", "video"}

// mediaFile matches the file name or the URL of an image or a video.
var mediaFile = regexp.MustCompile(`(?i)^data:(image|video)/|^https?://|\.(png|jpe?g|gif|webp|bmp|tiff?|mp4|webm|mov)$`)

// CheckTextOnly refuses a row whose prompt has images or videos, because dropping them would change the question.
func CheckTextOnly(b *format.Batch, row int) error {
	for _, name := range mediaColumns {
		if isMedia(b.Value(name, row)) {
			return fmt.Errorf("%s: the row has %q, and only text reaches the model; "+
				"leave such rows out, or remove the column if the question is whole without it", b.Where(row), name)
		}
	}
	return nil
}

// isMedia reports whether a cell holds an image or a video. Short text that names no media file does not count, because
// in coding tasks the column "image" names a container image.
func isMedia(value any) bool {
	const longestName = 255 // longer text is taken to be the image itself, in base64
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return item != nil })
	case format.Object:
		return slices.ContainsFunc(value, func(f format.Field) bool { return f.Value != nil })
	case string:
		if list, err := format.ParseJSON(value); err == nil { // as in a CSV file
			return isMedia(list)
		}
		return len(value) > longestName || mediaFile.MatchString(value)
	}
	return false
}

// MergeArgs merges a row's own variables into the JSON object of --template-args. The row's values take precedence.
func MergeArgs(flag string, row format.Object) string {
	if len(row) == 0 {
		return flag
	}
	parsed, err := format.ParseJSON(flag)
	shared, isObject := parsed.(format.Object)
	if flag != "" && (err != nil || !isObject) {
		return flag // the code that uses the flag reports that it is malformed
	}
	shared = slices.DeleteFunc(shared, func(f format.Field) bool {
		_, replaced := row.Get(f.Name)
		return replaced
	})
	return string(format.AppendJSON(nil, append(shared, row...)))
}
