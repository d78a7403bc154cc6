package protocol

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/thalweg/thalweg/plugins"
)

func sample(t *testing.T) (*plugins.Dataset, []byte) {
	dataset := plugins.NewDataset(
		&plugins.Variable{Name: "site", Dims: []string{"site"}, Shape: []int{2}, IsText: true, Text: []string{"", "Þjórsá"}},
		&plugins.Variable{Name: "u", Dims: []string{"site", "x"}, Shape: []int{2, 3}, Units: "m", Values: []float64{1, 2, 3, 4, 5, 6}},
		plugins.NewScalar("k", 0.5))
	content, err := encode(dataset)
	if err != nil {
		t.Fatal(err)
	}
	return dataset, bytes.Join(content.Buffers, nil)
}

func TestDecodeAgreesWithArrow(t *testing.T) {
	want, stream := sample(t)
	reader, err := ipc.NewReader(bytes.NewReader(stream))
	if err != nil || !reader.Next() {
		t.Fatal(err)
	}
	theirs, _ := plugins.FromRecord(reader.Record())
	if ours, err := plugins.ReadArrowStream(stream); err != nil || !reflect.DeepEqual(ours, theirs) || !reflect.DeepEqual(ours, want) {
		t.Errorf("got %v, %v", ours, err)
	}
}

func TestDamageGivesAnErrorOrAValidDataset(t *testing.T) {
	_, stream := sample(t)
	const endMarker = 8
	for length := range len(stream) - endMarker {
		if _, err := plugins.ReadArrowStream(stream[:length]); err == nil {
			t.Fatalf("the first %d of %d bytes were accepted", length, len(stream))
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		damaged := bytes.Clone(stream)
		for range 1 + random.IntN(3) {
			damaged[random.IntN(len(damaged))] = []byte{0, 0x7f, 0xff, byte(random.Uint32())}[random.IntN(4)]
		}
		if dataset, err := plugins.ReadArrowStream(damaged); err == nil && dataset.Validate() != nil {
			t.Fatal("an invalid dataset was accepted")
		}
	}
}
