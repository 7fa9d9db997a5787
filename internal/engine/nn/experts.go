package nn

// ExpertOps are the operations of [Ops] that mixtures of experts need.
type ExpertOps interface{}
