package render

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/crdset/go-crdset/crdset/render/internal/yamlwrite"
	"github.com/crdset/go-crdset/internal/outdir"
)

// generated returns a value as a YAML file that says where it came from.
func generated[T any](value T) ([]byte, error) {
	data, err := yamlwrite.Marshal(value)
	return append([]byte(outdir.Header), data...), err
}

// generatedFile is generated for a folder.
func generatedFile[T any](value T) outdir.Content {
	return func() ([]byte, error) { return generated(value) }
}

func crdPaths(folder string, names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = folder + fileName(name) + ".yaml"
	}
	return paths
}

// fileName shortens a name of a CRD or a group that a file system might refuse.
func fileName(name string) string {
	const longest = 200
	if len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.ToValidUTF8(name[:longest], ""), sum[:8])
}
