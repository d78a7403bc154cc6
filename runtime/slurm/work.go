package slurm

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/thalweg/thalweg/runtime"
)

const (
	orderExtension = ".order"
	logExtension   = ".log"
	secretVariable = "THALWEG_ORDER_KEY"
	progressEvery  = 2 * time.Second
)

// secret encrypts an array's orders, whose settings may be sensitive. It travels only in the jobs' environment.
type secret string

func newSecret() secret { return secret(rand.Text()) }

func (s secret) cipher() cipher.AEAD {
	key := sha256.Sum256([]byte(s))
	block, _ := aes.NewCipher(key[:]) // neither fails with a key of this size
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

func (s secret) seal(order *runtime.Order) ([]byte, error) {
	text, err := json.Marshal(order)
	return s.cipher().Seal(nil, nil, text, nil), err
}

// ReadOrder gives the order of the job that this process is, from its array's folder.
func ReadOrder(dir string) (*runtime.Order, error) {
	index, key := os.Getenv("SLURM_ARRAY_TASK_ID"), os.Getenv(secretVariable)
	if index == "" || key == "" {
		return nil, errors.New("this command is for the jobs of apply --executor slurm, which need the environment that they were submitted with")
	}
	path := filepath.Join(dir, index+orderExtension)
	sealed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := secret(key).cipher().Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged", path)
	}
	order := &runtime.Order{}
	return order, json.Unmarshal(text, order)
}

// Work runs an order on the job's cores, and writes its reports to the job's log.
func Work(ctx context.Context, order *runtime.Order, project *runtime.Project, log io.Writer) {
	cores, _ := strconv.Atoi(os.Getenv("SLURM_CPUS_PER_TASK"))
	var shown time.Time
	order.Run(ctx, project, max(cores, 1), func(report runtime.Report) {
		if report.Type == runtime.Progressed {
			if time.Since(shown) < progressEvery {
				return
			}
			shown = time.Now()
		}
		line, _ := json.Marshal(report)
		fmt.Fprintf(log, "\n%s\n", line) // a killed job may have left half a line
	})
}
