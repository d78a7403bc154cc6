// Package monomial lists the products that polynomials are made of.
package monomial

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// All lists the ways to pick up to degree of the names, with repeats, the shortest first. It stops soon after it has more than the limit.
func All(names []string, degree, limit int) [][]string {
	all := [][]string{nil}
	for i := 0; i < len(all) && len(all[i]) < degree && len(all) <= limit; i++ {
		from := 0
		if last := len(all[i]) - 1; last >= 0 {
			from = slices.Index(names, all[i][last])
		}
		for _, name := range names[from:] {
			all = append(all, append(slices.Clone(all[i]), name))
		}
	}
	return all
}

// Product multiplies what some names stand for.
func Product(factors []string, value func(name string) sym.Expr) sym.Expr {
	product := sym.One
	for _, factor := range factors {
		product = sym.Mul(product, value(factor))
	}
	return product
}
