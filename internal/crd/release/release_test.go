package release_test

import (
	"cmp"
	"testing"

	"github.com/crdset/go-crdset/internal/crd/release"
)

func TestOrder(t *testing.T) {
	// The versions of one row are equal, and each row is newer than the one above.
	rows := [][]string{
		{""},
		{"1.4.0-rc.1"},
		{"v1.4.0-rc.1-2-gabcdef0"},
		{"1.4.0-rc.2"},
		{"1.4.0", "v1.4.0", "1.4.0+build", "v1.4.0-dirty", "v1.4.0-0-g1a2b3c4"},
		{"v1.4.0-3-g1a2b3c4", "v1.4.0-3-g1a2b3c4-dirty", "1.4.0-3-g1a2b3c4+build"},
		{"v1.4.0-9-gfffffff"},
		{"v1.4.0-12-g0000000"},
		{"1.4.1-alpha"},
		{"1.10.0"},
	}
	for i, row := range rows {
		for j, other := range rows {
			for _, a := range row {
				for _, b := range other {
					if got, want := release.Compare(a, b), cmp.Compare(i, j); got != want {
						t.Errorf("Compare(%q, %q) = %d, want %d", a, b, got, want)
					}
				}
			}
		}
	}
	if release.Compare("nightly", "9.0.0") <= 0 || release.Valid("nightly") {
		t.Error("a version that cannot be read must not be overwritten")
	}
}
