package change

// Test is what a [Predicate] asks.
type Test string

// The tests that combine operands, and those of one column.
const (
	TestAnd Test = "and"
	TestOr  Test = "or"
	TestNot Test = "not"

	TestNull       Test = "null"
	TestTrue       Test = "true"
	TestIn         Test = "in"
	TestAbove      Test = "above"
	TestAtLeast    Test = "at least"
	TestBelow      Test = "below"
	TestAtMost     Test = "at most"
	TestContains   Test = "contains"
	TestStartsWith Test = "starts with"
	TestEndsWith   Test = "ends with"
)

// Predicate is a condition on the root part of a record. A comparison with a
// NULL column is false. A search in one, and its truth, are unknown.
type Predicate struct {
	Test     Test
	Operands []Predicate
	// Column is a position in the root part.
	Column int
	// Values are in the form of the column's kind, and none is NULL.
	Values []Value
}

// Columns returns the positions of the columns that p tests.
func (p Predicate) Columns() []int {
	if p.Operands == nil {
		return []int{p.Column}
	}
	var columns []int
	for _, operand := range p.Operands {
		columns = append(columns, operand.Columns()...)
	}
	return columns
}
