package table

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// DidYouMean ends a message about an unknown name with the nearest of the known
// ones. It is empty if none has anything in common with it.
func DidYouMean(name string, known []string) string {
	nearest, least := "", 1.0
	typed := []rune(strings.ToLower(name[:min(len(name), 200)]))
	for _, candidate := range known {
		other := strings.ToLower(candidate)
		edits := levenshtein.ComputeDistance(string(typed), other)
		if share := float64(edits) / float64(max(len(typed), len([]rune(other)))); share < least {
			nearest, least = candidate, share
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}
