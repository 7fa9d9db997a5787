package loss

// An EntropyBonus is the [Term] that subtracts a coefficient times the entropy from each token's loss. Its value is the
// coefficient.
type EntropyBonus float64

// Needs implements [Term].
func (EntropyBonus) Needs() Need { return EntropyGrad }

// Apply implements [Term].
func (b EntropyBonus) Apply(row *Row) {
	for token := range tokensOf(row) {
		token.Loss -= float64(b) * token.Entropy
		token.EntropyGrad -= float64(b)
	}
}
