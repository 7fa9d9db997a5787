package tokenizer

import "slices"

// A merger is the scratch space for applying merges. It keeps a linked list over the tokens of a word and a heap
// of possible merges, so that a word of n characters takes O(n log n) time. One call of Encode reuses it for all words.
type merger struct {
	prev, next []int32  // the position of each token's neighbours; -1 and n at the ends
	heap       []uint64 // rank<<32 | position, so that the best merge, and then the leftmost, is least
}

// mergeAll applies merges to ids, in place, and returns how many tokens are left.
func (m *merger) mergeAll(ids []int32, merges map[pair]merge) int {
	n := int32(len(ids))
	m.prev = m.prev[:0]
	m.next = m.next[:0]
	for i := range n {
		m.prev = append(m.prev, i-1)
		m.next = append(m.next, i+1)
	}
	// mergeAt looks up the merge of the token at i with the one after it.
	mergeAt := func(i int32) (merge, bool) {
		if i < 0 || m.next[i] == n {
			return merge{}, false
		}
		found, ok := merges[pairOf(ids[i], ids[m.next[i]])]
		return found, ok
	}
	enqueue := func(i int32) {
		if found, ok := mergeAt(i); ok {
			m.push(uint64(found.rank)<<32 | uint64(i))
		}
	}
	for i := range n {
		enqueue(i)
	}
	for len(m.heap) > 0 {
		best := m.pop()
		rank := int32(best >> 32)
		left := int32(uint32(best))
		found, ok := mergeAt(left)
		if !ok || found.rank != rank {
			continue // One of the two tokens has been merged since.
		}
		right := m.next[left]
		ids[left] = found.id
		ids[right] = noToken
		m.next[left] = m.next[right]
		if m.next[left] < n {
			m.prev[m.next[left]] = left
		}
		enqueue(m.prev[left])
		enqueue(left)
	}
	return len(slices.DeleteFunc(ids, func(id int32) bool { return id == noToken }))
}

// push adds an entry to the heap. Package container/heap would allocate for each entry.
func (m *merger) push(entry uint64) {
	m.heap = append(m.heap, entry)
	heap := m.heap
	for i := len(heap) - 1; i > 0; {
		parent := (i - 1) / 2
		if heap[parent] <= heap[i] {
			break
		}
		heap[i], heap[parent] = heap[parent], heap[i]
		i = parent
	}
}

// pop removes and returns the least entry of the heap.
func (m *merger) pop() uint64 {
	least := m.heap[0]
	last := len(m.heap) - 1
	m.heap[0] = m.heap[last]
	m.heap = m.heap[:last]
	heap := m.heap
	for i := 0; 2*i+1 < len(heap); {
		child := 2*i + 1
		if child+1 < len(heap) && heap[child+1] < heap[child] {
			child++
		}
		if heap[i] <= heap[child] {
			break
		}
		heap[i], heap[child] = heap[child], heap[i]
		i = child
	}
	return least
}
