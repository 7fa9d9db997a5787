package hlo

// ResultBytes returns the size of the results of all instructions with an opcode, such as "all-gather".
// It counts each once, so it is for programs in which they are not inside a loop.
func (m *Module) ResultBytes(opcode string) int {
	total := 0
	for _, c := range m.computations {
		for _, in := range c.instructions {
			if in.opcode == opcode {
				total += in.bytes()
			}
		}
	}
	return total
}
