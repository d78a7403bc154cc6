package runtime

import (
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime/store"
)

func TestChangesShowTheValuesThatDiffer(t *testing.T) {
	long := strings.Repeat("a", 100)
	got := changesBetween(&store.Recipe{Settings: dsl.NewSettings("gone", 1.0, "long", long+"x")}, &store.Recipe{Settings: dsl.NewSettings("long", long+"y", "new", "tanh")})
	tail := "..." + long[:23]
	if want := []string{"gone was removed, and was 1", "long changed from " + tail + "x to " + tail + "y", "new was added, as tanh"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
