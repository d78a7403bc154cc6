package pages

// Zeros makes an array, on large pages if it is big.
func Zeros(length int) []float64 {
	values := make([]float64, length)
	PreferHuge(values)
	return values
}
