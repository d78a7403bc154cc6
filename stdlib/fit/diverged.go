package fit

import "errors"

// ErrDiverged is wrapped by the errors of a solve that blew up. In training, it means that a step went too far.
var ErrDiverged = errors.New("the solution blew up")
