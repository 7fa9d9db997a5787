package adapter

// This file decides which linear modules a LoRA adapts, and at what rank.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/model"
)

// AllTargets names the default targets: every linear module but the routers of experts.
// A router is left alone because a small change in it sends tokens to other experts, which unsettles training.
const AllTargets = "all"

// maxRank bounds the rank that a user can give a target.
const maxRank = 4096

// A Target is a linear module that a LoRA adapts in every layer that has it.
type Target struct {
	Module string // its name inside a layer, such as self_attn.q_proj or mlp.experts.down_proj
	Rank   int    // for each expert, if the module has experts
	Alpha  float64
}

// A linear is one matrix of the model that LoRA can adapt.
type linear struct {
	model.Weight
	path   string // the module's whole name
	module string // see Target.Module
}

func (l linear) isRouter() bool { return l.Active > 0 }

// copies is the number of matrices that the weight holds.
func (l linear) copies() int { return max(1, l.Experts) }

// linearsOf lists a model's linear modules in the order of the forward pass.
func linearsOf(config *model.Config) []linear {
	var linears []linear
	for _, weight := range config.Weights() {
		if weight.IsLinear {
			path := moduleOf(weight.Name)
			linears = append(linears, linear{Weight: weight, path: path, module: insideLayer(config, path)})
		}
	}
	return linears
}

// distinctLinears is linearsOf with only the first layer's instance of each module.
func distinctLinears(config *model.Config) []linear {
	var distinct []linear
	for _, l := range linearsOf(config) {
		if !slices.ContainsFunc(distinct, func(earlier linear) bool { return earlier.module == l.module }) {
			distinct = append(distinct, l)
		}
	}
	return distinct
}

func moduleOf(weight string) string { return strings.TrimSuffix(weight, model.WeightSuffix) }

// insideLayer takes the layer's prefix off a name that has one.
func insideLayer(config *model.Config, name string) string {
	numbered, inLayer := strings.CutPrefix(name, config.LayerList+".")
	if !inLayer {
		return name
	}
	_, rest, _ := strings.Cut(numbered, ".")
	return rest
}

func lastPart(name string) string { return name[strings.LastIndex(name, ".")+1:] }

// answersTo reports whether a user's name selects the module. A name is any whole parts of the module's.
func (l linear) answersTo(name string) bool {
	if l.isRouter() { // mlp, for one, does not select it
		return strings.HasSuffix("."+l.module, "."+name)
	}
	return name == AllTargets || strings.Contains("."+l.module+".", "."+name+".")
}

// ChooseLoRA returns the adapter of the modules that a list such as "q_proj,v_proj,experts=8" names.
//
// A module gets the rank after its name, or else the given one. But the experts that a token uses share that rank,
// so that the token passes through as much of the adapter as it would in a dense MLP. All have the scale alpha / rank.
func ChooseLoRA(config *model.Config, rank int, alpha float64, list string) (LoRA, error) {
	linears := distinctLinears(config)
	expertRank := max(1, rank/max(1, config.Routing().Active))
	ranks := map[string]int{}
	for item := range strings.SplitSeq(list, ",") {
		name, ownRank, err := parseTarget(item)
		if err != nil {
			return LoRA{}, err
		}
		named := slices.DeleteFunc(slices.Clone(linears), func(l linear) bool { return !l.answersTo(name) })
		if len(named) == 0 {
			return LoRA{}, fmt.Errorf("%q names no linear module; this model has %s", name, listModules(linears))
		}
		for _, l := range named {
			switch {
			case ownRank > 0:
				ranks[l.module] = ownRank
			case ranks[l.module] > 0: // an earlier item has set it
			case l.Experts > 0:
				ranks[l.module] = expertRank
			default:
				ranks[l.module] = rank
			}
		}
	}

	lora := LoRA{Rank: rank, Alpha: alpha}
	for _, l := range linears {
		if own := ranks[l.module]; own > 0 {
			lora.Targets = append(lora.Targets, Target{Module: l.module, Rank: own, Alpha: float64(own) / float64(rank) * alpha})
		}
	}
	return lora, nil
}

// parseTarget reads NAME or NAME=RANK. The rank is 0 if there is none.
func parseTarget(item string) (name string, rank int, err error) {
	name, rankText, hasRank := strings.Cut(strings.TrimSpace(item), "=")
	if !hasRank {
		return name, 0, nil
	}
	rank, err = strconv.Atoi(rankText)
	if err != nil || rank < 1 || rank > maxRank {
		return "", 0, fmt.Errorf("the rank in %q is not a number from 1 to %d", item, maxRank)
	}
	return name, rank, nil
}

func listModules(linears []linear) string {
	var modules []string
	for _, l := range linears {
		modules = append(modules, l.module)
	}
	return strings.Join(modules, ", ")
}

// TargetList returns the list for [ChooseLoRA] that gives the adapter's modules and ranks, in one fixed spelling.
func (l LoRA) TargetList(config *model.Config) string {
	usual, _ := ChooseLoRA(config, l.Rank, l.Alpha, AllTargets) // every model has linear modules
	if spellTargets(l) == spellTargets(usual) {
		return AllTargets
	}
	return spellTargets(l)
}

func spellTargets(l LoRA) string {
	var items []string
	for _, target := range l.Targets {
		items = append(items, fmt.Sprintf("%s=%d", target.Module, target.Rank))
	}
	return strings.Join(items, ",")
}
