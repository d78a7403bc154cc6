package plugins

// Koopman describes a model that advances observables of its states by one matrix. Its outputs are also
// inputs, which it reads only where a run starts, so they may have gaps later. Once fitted, it is Spectral.
type Koopman struct {
	// Modes says that it has modes, which lie over all the dimensions of a state but time and Samples.
	Modes   bool     `json:"modes,omitempty"`
	Samples []string `json:"samples,omitempty"`
}

// Spectral is a model that can give the spectrum of its step.
type Spectral interface {
	Model
	Spectrum() (*Spectrum, error)
}

// Spectrum is the eigenvalues of a step of some length, the largest first, and their modes if there are any.
type Spectrum struct {
	Eigenvalues []complex128
	Step        float64
	Modes       *Dataset
}

// ModeDim is the dimension that counts modes.
const ModeDim = "mode"

// ModeSuffixes follow a state's name in those of the two parts of its modes.
var ModeSuffixes = []string{"_real", "_imag"}
