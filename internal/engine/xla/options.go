package xla

// This file encodes XLA's CompileOptionsProto. gopjrt keeps its own copy of that message internal.

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// compileOptions are what XLA is told about a program besides its text.
type compileOptions struct {
	replicas  int
	portable  bool           // the executable runs on any one device
	deviceIDs []int          // the device of each replica; if it is empty, XLA chooses
	flags     map[string]any // override XLA's flags for this program
}

// optionsFor returns the options for a program that asks for flags.
func (p *platform) optionsFor(flags map[string]any, replicas int) compileOptions {
	options := compileOptions{replicas: replicas, flags: map[string]any{}}
	switch {
	case p.client == nil: // offline devices have no ids
	case replicas == 1:
		options.portable = true
	default:
		options.deviceIDs = p.replicaIDs[:replicas]
	}
	if p.isCPU {
		return options
	}
	for name, value := range flags {
		if !strings.Contains(os.Getenv("XLA_FLAGS"), "--"+name+"=") { // the user's own setting stays in force
			options.flags[name] = value
		}
	}
	if p.replicas > len(p.peers) {
		// XLA would divide the tuning of a program among the ranks, and wait for their results.
		// A rank that finds the program in its cache would never send any.
		options.flags["xla_gpu_shard_autotuning"] = false
	}
	return options
}

// encode returns the same bytes for the same options.
func (o compileOptions) encode() ([]byte, error) {
	build := message{}.
		number(1, -1). // device_ordinal: none
		number(4, o.replicas).
		number(5, 1) // num_partitions
	if len(o.deviceIDs) > 0 {
		var devices message
		for _, id := range o.deviceIDs {
			devices = devices.number(1, id)
		}
		const computations = 1
		build = build.bytes(9, message{}.number(1, o.replicas).number(2, computations).bytes(3, devices))
	}

	encoded := message{}.bytes(3, build).boolean(4, o.portable)
	for _, name := range slices.Sorted(maps.Keys(o.flags)) {
		value, err := encodeFlag(o.flags[name])
		if err != nil {
			return nil, fmt.Errorf("XLA's option %s: %w", name, err)
		}
		encoded = encoded.bytes(7, message{}.bytes(1, []byte(name)).bytes(2, value)) // env_option_overrides
	}
	return encoded, nil
}

// encodeFlag returns an OptionOverrideProto.
func encodeFlag(value any) (message, error) {
	switch value := value.(type) {
	case string:
		return message{}.bytes(1, []byte(value)), nil
	case bool:
		return message{}.boolean(2, value), nil
	case int:
		return message{}.number(3, value), nil
	case float64:
		return protowire.AppendFixed64(protowire.AppendTag(nil, 4, protowire.Fixed64Type), math.Float64bits(value)), nil
	}
	return nil, fmt.Errorf("a %T is not a string, a bool, an int or a float64", value)
}

// A message is an encoded protocol buffer. Its methods add a field.
type message []byte

func (m message) number(field protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) boolean(field protowire.Number, value bool) message {
	return m.number(field, int(protowire.EncodeBool(value)))
}

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}
