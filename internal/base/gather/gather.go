// Package gather sorts items into groups.
package gather

// By gathers the items with equal keys. Groups and items keep the order in which they came.
func By[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	known := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := known[k]; !seen {
			known[k], groups = len(groups), append(groups, nil)
		}
		groups[known[k]] = append(groups[known[k]], item)
	}
	return groups
}
