package integration_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestManualNamesEveryCommandAndFlag(t *testing.T) {
	manual := read(t, "../../../docs/commands.md")
	var missing, known []string
	for _, command := range append(commands(t, ""), "") {
		if !strings.Contains(manual, "| `"+command) {
			missing = append(missing, command)
		}
		known = append(known, flags(t, command)...)
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if diff := cmp.Diff([]string(nil), missing); diff != "" {
		t.Errorf("commands without a row (-want +got):\n%s", diff)
	}
	// The examples also run other programs, so only the tables count.
	var named []string
	for _, row := range regexp.MustCompile(`(?m)^\|.*`).FindAllString(manual, -1) {
		for _, match := range regexp.MustCompile("[` ](--?[a-z][a-z-]*)").FindAllStringSubmatch(row, -1) {
			named = append(named, match[1])
		}
	}
	if diff := cmp.Diff(known, slices.Compact(slices.Sorted(slices.Values(named)))); diff != "" {
		t.Errorf("flags (-command +manual):\n%s", diff)
	}
}
