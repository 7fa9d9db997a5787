package rounds

import "github.com/rlpipe/rlpipe/internal/base/method"

// maxCount bounds the settings that count rollouts and the like, so that a typing error cannot exhaust the memory.
const maxCount = 1 << 16

func countSetting(field *int, name string, defaultValue int, help string) method.Setting {
	return method.Int(field, name, defaultValue, help).Min(1).Max(maxCount)
}

func shareSetting(field *float64, name string, defaultValue float64, help string) method.Setting {
	return method.Float(field, name, defaultValue, help).Min(0).Max(1)
}

func groupSetting(field *int) method.Setting {
	return countSetting(field, "group", 8, "how many rollouts each prompt gets")
}
