package nn

// RecurrentOps are the operations of [Ops] that layers with a recurrent state need.
type RecurrentOps interface{}
