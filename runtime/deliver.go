package runtime

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime/store"
)

// claimDestination refuses a file that two blocks write.
func (p *Plan) claimDestination(node *Node) error {
	if node.Destination == "" {
		return nil
	}
	if first := p.destinations[node.Destination]; first != nil {
		return dsl.Errorf("path", "%s also writes %s", first.Address, node.Destination)
	}
	p.destinations[node.Destination] = node
	return nil
}

// Undelivered reports whether a stage has a result that is not at its destination.
// It is an error if a file that did not come from this store is in the way.
func (p *Plan) Undelivered(node *Node) (bool, error) {
	if node.Destination == "" || node.Result == nil || !node.Wanted {
		return false, nil
	}
	info, err := os.Stat(node.Destination)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	sum, err := store.HashFile(node.Destination)
	if err != nil || sum == node.Result.Blobs[store.FileBlob].SHA256 {
		return false, err
	}
	if !p.Store.Has(store.Blob{SHA256: sum, Size: info.Size()}) {
		return false, fmt.Errorf("%s exists, and Thalweg did not write it or it has been edited since. Move it away, or choose another path", node.Destination)
	}
	return true, nil
}

// Obstacle warns of a file from elsewhere at the destination of a stage that has yet to run.
// That is no error yet, since it may prove to be the very file that the stage gives.
func (p *Plan) Obstacle(node *Node) []string {
	if info, err := os.Stat(node.Destination); err == nil {
		if sum, err := store.HashFile(node.Destination); err != nil || !p.Store.Has(store.Blob{SHA256: sum, Size: info.Size()}) {
			return []string{node.Destination + " is in the way, and will not be overwritten"}
		}
	}
	return nil
}

func (p *Plan) deliver(node *Node) (wrote bool, err error) {
	if due, err := p.Undelivered(node); !due {
		return false, err
	}
	content, err := p.Store.Read(node.Result.Blobs[store.FileBlob])
	if err != nil {
		return false, err
	}
	return true, p.Store.Deliver(node.Destination, content)
}
