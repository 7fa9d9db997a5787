package fused

// This file counts the bytes that a kernel moves, which XLA cannot know.

import "slices"

// Bytes returns how much a launch reads and writes. Ranges is the value of l.Ranges.
//
// For attention it counts every load, as though the GPU had no cache. For a matrix product it counts each operand
// once, as XLA does for its own.
func (l Launch) Bytes(ranges []int32) int {
	switch l.Kernel {
	case "paged_attention":
		return l.pagedBytes(ranges)
	case "flash_forward":
		return l.buffersBytes(0, 4, 5) + l.keysForTiles(ranges)
	case "flash_query_grads":
		return l.buffersBytes(0, 3, 4, 5, 6) + l.keysForTiles(ranges)
	case "flash_key_grads":
		group := l.size("heads") / l.size("kv_heads")
		return l.buffersBytes(4) + group*2*l.Inputs[1].Bytes() + l.queriesForTiles(ranges)
	case "draw":
		// Top-p takes more passes when its nucleus has over a few thousand tokens, which is rare in a trained model.
		passes := 2
		if l.Constants["top_p"] != 1.0 && l.size("top_k") == 0 {
			passes = 3
		}
		return passes * l.Inputs[0].Bytes()
	case "merge_splits":
		return l.buffersBytes(1)
	case "project", "project_rounded":
		// Each split reads its own part of x, the weights and LoRA's A, but the whole of LoRA's B.
		allOfB := l.Inputs[3].Bytes() + l.Inputs[6].Bytes() + l.Inputs[9].Bytes()
		return l.buffersBytes(0, 1, 2, 4, 5, 7, 8) + l.Grid[2]*allOfB
	case "delta_step", "delta_solve", "delta_forward", "delta_backward", "delta_grads":
		return l.deltaBytes()
	case "experts_product":
		return l.expertsProductBytes()
	case "experts_weight_grad":
		return l.buffersBytes(0, 1, 2)
	default:
		panic("no count for the kernel " + l.Kernel)
	}
}

// buffersBytes is the size of some inputs and all outputs.
func (l Launch) buffersBytes(inputs ...int) int {
	bytes := 0
	for _, i := range inputs {
		bytes += l.Inputs[i].Bytes()
	}
	for _, output := range l.Outputs {
		bytes += output.Bytes()
	}
	return bytes
}

func (l Launch) size(name string) int {
	value, _ := l.Constants[name].(int)
	return value
}

// headBytes is the size of one head of one token in bfloat16.
func (l Launch) headBytes() int { return 2 * l.size("head_size") }

// keyBytes is what reading one key and its value takes, with the entry of the page table if there is one.
func (l Launch) keyBytes() int { return 2*l.headBytes() + 4*min(1, l.size("page_size")) }

type span struct{ from, to int }

// spansOf returns the shared spans of some tokens, and their own spans.
func spansOf(ranges []int32) (shared, own []span) {
	for r := range slices.Chunk(ranges, 4) {
		shared = append(shared, span{int(r[0]), int(r[1])})
		own = append(own, span{int(r[2]), int(r[3])})
	}
	return shared, own
}

// keysRead counts the keys that a tile of queries reads. Spans that start within reach of each other are read as one.
func keysRead(spans []span, reach int) int {
	spans = slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return s.from >= s.to })
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	keys := 0
	for len(spans) > 0 {
		run := spans[0]
		for ; len(spans) > 0 && spans[0].from < run.from+reach; spans = spans[1:] {
			run.to = max(run.to, spans[0].to)
		}
		keys += run.to - run.from
	}
	return keys
}

// keysForTiles is the keys and values that all the tiles of queries read.
func (l Launch) keysForTiles(ranges []int32) int {
	tileSize := l.size("QUERIES")
	keys := 0
	for tile := range slices.Chunk(ranges, 4*tileSize) {
		shared, own := spansOf(tile)
		keys += keysRead(shared, tileSize) + keysRead(own, tileSize)
	}
	return keys * l.size("heads") * l.keyBytes()
}

// queriesForTiles is what all the tiles of keys read for their queries: a head, its gradient, two sums, and the ranges.
func (l Launch) queriesForTiles(ranges []int32) int {
	tileSize := l.size("KEYS")
	shared, own := spansOf(ranges)
	queries := 0
	for start := 0; start < l.size("tokens"); start += tileSize {
		var readers []span
		for token := range own {
			for _, s := range []span{shared[token], own[token]} {
				if s.from < start+tileSize && start < s.to {
					readers = append(readers, span{token, token + 1})
				}
			}
		}
		queries += keysRead(readers, len(own))
	}
	return queries * l.size("heads") * (2*l.headBytes() + 2*4 + 4*4)
}

// pagedBytes includes merge_splits' reading of the partial results, since only the ranges tell how many there are.
func (l Launch) pagedBytes(ranges []int32) int {
	const anyDistance = 1 << 30
	keys, partials := 0, 0
	attend := func(spans []span, splits int) {
		length := keysRead(spans, anyDistance)
		keys += length
		partials += len(spans) * min(splits, ceilDiv(length, l.size("shortest_split")))
	}

	shared, own := spansOf(ranges)
	together := l.size("SHARED_QUERIES") / (l.size("heads") / l.size("kv_heads"))
	for len(shared) > 0 {
		rows := 1
		for rows < min(together, len(shared)) && shared[rows].to == shared[0].to {
			rows++
		}
		attend(shared[:rows], l.size("shared_splits"))
		shared = shared[rows:]
	}
	for row := range own {
		attend(own[row:row+1], l.size("own_splits"))
	}

	// For each partial result the queries are read, and the result is written and read in float32.
	partialBytes := l.size("heads") * l.headBytes() * (1 + 2 + 2)
	logSums := l.Outputs[1]
	return keys*l.size("kv_heads")*l.keyBytes() + partials*partialBytes + logSums.Bytes()
}
