package sym

import (
	"slices"
	"testing"
)

func TestGradientSkipsBranchesNotTaken(t *testing.T) {
	k, u := Var("k"), Var("u")
	leaves := []Expr{k, u}
	roots := []Expr{Where(Less(Zero, u), Mul(k, Sqrt(u)), Mul(k, u)), Square(k)}
	tape := NewTape(leaves, Gradient(roots, []Expr{Const(2), One}, leaves)...)
	for at, want := range map[float64][]float64{4: {10, 1.5}, 0: {6, 6}, -1: {4, 6}} {
		if got := tape.Eval(3, at); !slices.Equal(got, want) {
			t.Errorf("at u = %v the gradient is %v, want %v", at, got, want)
		}
	}
}
