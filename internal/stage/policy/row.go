package policy

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// mediaColumns are where TRL and verl keep the part of a prompt that is not text.
var mediaColumns = []string{"images", "image", "videos", "video"}

// mediaFile matches the name or the address of a picture or a film.
var mediaFile = regexp.MustCompile(`(?i)^data:(image|video)/|^https?://|\.(png|jpe?g|gif|webp|bmp|tiff?|mp4|webm|mov)$`)

// CheckTextOnly refuses a row whose prompt has pictures. Without them the question is another one.
func CheckTextOnly(b *format.Batch, row int) error {
	for _, name := range mediaColumns {
		if isMedia(b.Value(name, row)) {
			return fmt.Errorf("%s: the row has %q, and only text reaches the model; "+
				"leave such rows out, or remove the column if the question is whole without it", b.Where(row), name)
		}
	}
	return nil
}

// isMedia is false of short text that names no file, since a coding task's image is that of a container.
func isMedia(value any) bool {
	const longestName = 255 // longer text is the picture itself, in base64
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

// MergeArgs returns the JSON object of --template-args with a row's own variables, which win.
func MergeArgs(flag string, row format.Object) string {
	if len(row) == 0 {
		return flag
	}
	parsed, err := format.ParseJSON(flag)
	shared, isObject := parsed.(format.Object)
	if flag != "" && (err != nil || !isObject) {
		return flag // to be refused where it is used
	}
	shared = slices.DeleteFunc(shared, func(f format.Field) bool {
		_, replaced := row.Get(f.Name)
		return replaced
	})
	return string(format.AppendJSON(nil, append(shared, row...)))
}
