// Package gather sorts items into groups by a key.
package gather

// By returns one group for each distinct key. The groups are in the order in which their keys first occur,
// and the items of a group keep their order.
func By[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	groupOf := map[K]int{}
	for _, item := range items {
		k := key(item)
		index, seen := groupOf[k]
		if !seen {
			index = len(groups)
			groupOf[k] = index
			groups = append(groups, nil)
		}
		groups[index] = append(groups[index], item)
	}
	return groups
}
