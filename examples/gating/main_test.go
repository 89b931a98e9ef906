package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRun(t *testing.T) {
	const waiting = `backups: Waiting: sql.example.com/v1/Backup is absent: no CRD or API serves it
databases: Running
`
	round := func(name string) string {
		return `
# Installing the Backup CRD
backups worker saw default/` + name + `
backups: Running
databases: Running

# Deleting the Backup CRD
` + waiting
	}
	want := `# Starting with no CRDs
mandatory kinds are not served (install their CRDs first): sql.example.com/v1/Database is absent: no CRD or API serves it

# Starting with the Database CRD
databases worker saw default/orders
` + waiting + round("monday") + round("tuesday")

	var got strings.Builder
	if err := run(t.Context(), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
