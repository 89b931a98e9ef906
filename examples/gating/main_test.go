package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRun(t *testing.T) {
	round := func(name string) string {
		return "\n# Installing the CRD and a backup\nadded default/" + name + "\n\n# Deleting the CRD\ndeleted default/" + name + "\n"
	}
	want := `# With no CRD, the informer has synced
list: 0 backups
get: backups.sql.example.com "monday" not found
create: cannot create an object of sql.example.com/v1/Backup, because the cluster lacks that kind: install its CRD
` + round("monday") + round("tuesday")

	var got strings.Builder
	if err := run(t.Context(), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
