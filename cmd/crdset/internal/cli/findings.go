package cli

import (
	"fmt"
	"strings"

	"github.com/crdset/go-crdset/catalog"
)

// printCatalogFindings prints every error, and the first few other findings of each rule.
func printCatalogFindings(w *output, findings []catalog.Finding, most int, hint string) {
	type kind struct {
		severity catalog.Severity
		rule     catalog.Code
	}
	total, seen := map[kind]int{}, map[kind]int{}
	for _, f := range findings {
		total[kind{f.Severity, f.Code}]++
	}
	for _, f := range findings {
		k := kind{f.Severity, f.Code}
		seen[k]++
		switch {
		case seen[k] <= most || f.Severity == catalog.Error:
			w.message(0, string(f.Severity), f.String())
		case seen[k] == total[k]:
			w.message(0, string(f.Severity), strings.TrimSuffix(fmt.Sprintf("%d more of the kind %s; %s", total[k]-most, f.Code, hint), "; "))
		}
	}
}
