package fit

// Adapter takes the first steps of Adam at a steady rate, as a job would. It serves an objective that is the loss after such steps.
type Adapter struct {
	adam     *adam
	gradient []float64
}

// NewAdapter makes one for that many parameters.
func NewAdapter(size int) *Adapter { return &Adapter{newAdam(size, meanDecay), make([]float64, size)} }

// Adapt moves the parameters.
func (a *Adapter) Adapt(parameters []float64, steps int, rate float64, loss func(parameters, gradient []float64) float64) error {
	clear(a.adam.Memory)
	for step := range steps {
		loss(parameters, a.gradient)
		if err := a.adam.step(nil, parameters, a.gradient, step+1, rate); err != nil {
			return err
		}
	}
	return nil
}
