// Package release orders the versions of a catalog.
package release

import (
	"cmp"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"
)

// described matches what `git describe` writes for a build after a tag, or for one with local changes.
var described = regexp.MustCompile(`^([^+]*?)(?:-(\d+)-g[0-9a-f]{4,})?(?:-dirty)?(?:\+.*)?$`)

// Compare is above zero if a is the newer version. It orders semantic versions, but takes
// v1.4.0-3-g1a2b3c4 for what `git describe` means by it: three commits after v1.4.0, and not a
// prerelease of it. No version is older than any, and a version that cannot be read is newer.
func Compare(a, b string) int {
	if a == b {
		return 0
	}
	tagA, commitsA := parse(a)
	tagB, commitsB := parse(b)
	switch {
	case a == "":
		return -1
	case tagA == nil || tagB == nil:
		return 1
	case tagA.LessThan(tagB):
		return -1
	case tagB.LessThan(tagA):
		return 1
	}
	return cmp.Compare(commitsA, commitsB)
}

// Valid reports whether [Compare] can read a version.
func Valid(text string) bool {
	tag, _ := parse(text)
	return tag != nil
}

func parse(text string) (tag *version.Version, commits int) {
	parts := described.FindStringSubmatch(text)
	if parts == nil {
		return nil, 0
	}
	tag, _ = version.ParseSemantic(parts[1]) // nil if it is malformed
	commits, _ = strconv.Atoi(parts[2])      // zero if there is no count
	return tag, commits
}
