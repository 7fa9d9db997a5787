package train

// GroupWeights makes the trainer call its optimizer as it does on a GPU.
func (t *Trainer) GroupWeights() { t.groupsWeights = true }

// CountMicroBatches packs examples for a single device.
func CountMicroBatches(examples []*Example, batchTokens int) int {
	return len(pack(examples, tokenLimits{usual: batchTokens, most: batchTokens}))
}
