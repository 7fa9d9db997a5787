package adapter

// This file has LoRA's layout in PEFT's files.
//
// To PEFT, a router and the experts' stacked matrices are parameters and not linear modules. It wraps the module that
// holds a parameter once for each parameter that it adapts, so the keys say only how deep a wrapper lies.

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// wrapped is what a key has for each wrapper around the one that it belongs to.
const wrapped = ".base_layer"

func (l linear) isParameter() bool { return l.Experts > 0 || l.isRouter() }

// holder is the whole name of the module that PEFT wraps.
func (l linear) holder() string {
	if l.Experts == 0 {
		return l.path
	}
	return strings.TrimSuffix(l.path, "."+lastPart(l.path))
}

// peftName is the name that PEFT's patterns are matched against.
func (l linear) peftName() string {
	if l.isParameter() {
		return l.Name
	}
	return l.path
}

func (l LoRA) inFile(config *model.Config) map[string]fileTensor {
	tensors := map[string]fileTensor{}
	wrappers := map[string]int{}
	for _, a := range slices.Backward(l.adaptedIn(config)) { // a module's last parameter has the outermost wrapper
		key := keyPrefix + a.holder() + strings.Repeat(wrapped, wrappers[a.holder()])
		wrappers[a.holder()]++
		tensors[a.path+suffixA] = fileTensor{key: key + suffixA, dims: a.dimsOfA()}
		dims := []int{a.Dims[0] / a.copies(), a.Rank * a.copies()}
		tensors[a.path+suffixB] = fileTensor{key: key + suffixB, dims: dims, interleaved: a.Experts}
	}
	return tensors
}

func (l LoRA) peftConfig(config *model.Config) map[string]any {
	var parameters []string
	ranks := map[string]int{}
	alphas := map[string]float64{}
	isTransposed := false // A and B are the same either way, but PEFT warns if it is not told
	for _, matrix := range distinctLinears(config) {
		target, isTarget := l.target(matrix.module)
		if !isTarget {
			continue
		}
		name := insideLayer(config, matrix.peftName())
		if matrix.isParameter() {
			parameters = append(parameters, name)
		}
		if _, transposes := matrix.Format.(model.Transposed); transposes {
			isTransposed = true
		}
		if target.Rank != l.Rank || target.Alpha != l.Alpha {
			ranks[name] = target.Rank
			alphas[name] = target.Alpha
		}
	}
	settings := map[string]any{
		"peft_type":      loraType,
		"r":              l.Rank,
		"lora_alpha":     l.Alpha,
		"use_rslora":     l.Stabilized,
		"target_modules": l.targetModules(config),
		"bias":           "none",
		"lora_dropout":   0,
		"fan_in_fan_out": isTransposed,
	}
	if parameters != nil {
		settings["target_parameters"] = parameters
	}
	if len(ranks) > 0 {
		settings["rank_pattern"] = ranks
		settings["alpha_pattern"] = alphas
	}
	return settings
}

// targetModules names the adapted modules as briefly as it can without PEFT adapting any others.
func (l LoRA) targetModules(config *model.Config) []string {
	names := []string{}
	linears := distinctLinears(config)
	hasExperts := config.HasExperts()
	for _, a := range l.adaptedIn(config) {
		name := lastPart(a.module)
		isNamesake := func(other linear) bool {
			_, isTarget := l.target(other.module)
			return lastPart(other.module) == name && !isTarget
		}
		switch {
		case a.isParameter():
			continue
		case len(config.FileNames.Carried) > 0: // a vision tower may have modules of the same names
			name = a.path
		case hasExperts && strings.HasPrefix(a.module, "mlp."): // PEFT takes a bare up_proj to mean the experts too
			name = a.module
		case slices.ContainsFunc(linears, isNamesake):
			name = a.module
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// peftSettings are the keys of adapter_config.json that concern single modules.
type peftSettings struct {
	Parameters []string           `json:"target_parameters"`
	Ranks      map[string]int     `json:"rank_pattern"`
	Alphas     map[string]float64 `json:"alpha_pattern"`
}

// readLoRA takes the targets from the keys of the weights, as target_modules may be a pattern.
func readLoRA(configPath string, keys []string, config *model.Config) (Adapter, error) {
	if err := refuseUnsupported(configPath); err != nil {
		return nil, err
	}
	lora := LoRA{Rank: 8, Alpha: 8} // PEFT's defaults
	var settings peftSettings
	for _, part := range []any{&lora, &settings} {
		if err := jsonfile.Read(configPath, part); err != nil {
			return nil, err
		}
	}
	if lora.Rank < 1 {
		return nil, fmt.Errorf("%s: r is %d", configPath, lora.Rank)
	}
	if err := lora.findTargets(settings, keys, config); err != nil {
		return nil, fmt.Errorf("%s: %w", configPath, err)
	}
	if err := lora.checkKeys(keys, config); err != nil {
		return nil, fmt.Errorf("the adapter of %s %w", configPath, err)
	}
	return lora, nil
}

// findTargets sets Targets to the modules that have weights among the sorted keys.
func (l *LoRA) findTargets(settings peftSettings, keys []string, config *model.Config) error {
	found := map[string]Target{}
	for _, matrix := range linearsOf(config) {
		_, hasKey := slices.BinarySearch(keys, keyPrefix+matrix.holder()+suffixA)
		names := func(parameter string) bool { return strings.HasSuffix("."+matrix.Name, "."+parameter) }
		if !hasKey || matrix.Experts > 0 && !slices.ContainsFunc(settings.Parameters, names) {
			continue
		}
		rank, err := fromPatterns(settings.Ranks, matrix.peftName(), l.Rank)
		if err != nil {
			return fmt.Errorf("rank_pattern: %w", err)
		}
		alpha, err := fromPatterns(settings.Alphas, matrix.peftName(), l.Alpha)
		if err != nil {
			return fmt.Errorf("alpha_pattern: %w", err)
		}
		if rank < 1 {
			return fmt.Errorf("rank_pattern gives %s the rank %d", matrix.path, rank)
		}
		target := Target{Module: matrix.module, Rank: rank, Alpha: alpha}
		if earlier, isKnown := found[matrix.module]; isKnown && earlier != target {
			return fmt.Errorf("rank_pattern or alpha_pattern differs between the layers' %s, which is not supported",
				matrix.module)
		}
		found[matrix.module] = target
	}
	for _, matrix := range distinctLinears(config) {
		if target, isTarget := found[matrix.module]; isTarget {
			l.Targets = append(l.Targets, target)
		}
	}
	return nil
}

// fromPatterns returns the value of the patterns that match the last parts of a name, or usual if none does.
func fromPatterns[T comparable](patterns map[string]T, name string, usual T) (T, error) {
	value := usual
	matched := ""
	for _, pattern := range slices.Sorted(maps.Keys(patterns)) {
		matches, err := regexp.MatchString(`^(.*\.)?(`+pattern+`)$`, name)
		switch {
		case err != nil:
			return usual, fmt.Errorf("the pattern %q is not supported: %w", pattern, err)
		case matches && matched != "" && patterns[pattern] != value:
			return usual, fmt.Errorf("both %q and %q match %s", matched, pattern, name)
		case matches:
			value = patterns[pattern]
			matched = pattern
		}
	}
	return value, nil
}

// separateExpert matches the key of one expert's own module, as PEFT wrote it with transformers 4.
var separateExpert = regexp.MustCompile(`\.experts\.\d+\.`)

// checkKeys returns an error, which continues a sentence about the adapter, unless the sorted keys are those of l.
func (l LoRA) checkKeys(keys []string, config *model.Config) error {
	expected := map[string]bool{}
	tensors := l.inFile(config)
	for _, tensor := range tensors {
		expected[tensor.key] = true
	}
	for _, key := range keys {
		switch {
		case separateExpert.MatchString(key):
			return fmt.Errorf("has a module for each expert, such as %q, which is not supported; "+
				"load it and save it with PEFT and transformers 5, which stack the experts", key)
		case !expected[key]:
			return fmt.Errorf("does not fit the model: the key %q matches no linear layer", key)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		// A module that has only one of A and B is a damaged file, which readTensors reports.
		module, isA := strings.CutSuffix(name, suffixA)
		if isA && !slices.Contains(keys, tensors[name].key) && !slices.Contains(keys, tensors[module+suffixB].key) {
			return fmt.Errorf("does not cover %s; it must cover the same linear layers in every layer of the model", module)
		}
	}
	return nil
}

// unsupportedKeys are the settings of adapter_config.json that would change the arithmetic.
var unsupportedKeys = []string{
	"use_dora", "layers_to_transform", "layer_replication", "lora_bias", "trainable_token_indices", "use_qalora",
	"alora_invocation_tokens", "arrow_config", "use_bdlora",
}

func refuseUnsupported(configPath string) error {
	var settings map[string]any
	if err := jsonfile.Read(configPath, &settings); err != nil {
		return err
	}
	for _, key := range unsupportedKeys {
		value, _ := json.Marshal(settings[key]) // a value decoded from JSON always encodes
		if !slices.Contains([]string{"null", "false", "{}", "[]"}, string(value)) {
			return fmt.Errorf("%s: %s is not supported", configPath, key)
		}
	}
	initialization, _ := settings["init_lora_weights"].(string)
	if !slices.Contains([]string{"", "gaussian", "eva", "orthogonal"}, initialization) {
		return fmt.Errorf("%s: init_lora_weights %q is not supported, as it alters the base model",
			configPath, initialization)
	}
	return nil
}
