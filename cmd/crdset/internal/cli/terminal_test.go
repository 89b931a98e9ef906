package cli

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/internal/testing/corpus"
)

// runOnTerminal is Run with both streams on one terminal of this width. It returns what was written.
func runOnTerminal(ctx context.Context, columns int, args ...string) string {
	var written strings.Builder
	terminal := newTerminal(&written, func() int { return columns })
	execute(ctx, args, strings.NewReader(""), terminal, terminal)
	return strings.Join(screen(written.String()), "\n")
}

func TestTableFitsTheTerminalAndLosesNothing(t *testing.T) {
	for columns, want := range map[int]string{
		120: `
CRD                                      ACTION   REASON
keys.vault.example.com                   create   not on the cluster
virtualnetworklinks.network.example.com  blocked  keys.vault.example.com stays and requires it; remove that too
`,
		80: `
CRD (*.example.com)          ACTION   REASON
keys.vault                   create   not on the cluster
virtualnetworklinks.network  blocked  keys.vault stays and requires it; remove
                                      that too
`,
		70: `
CRD (*.example.com)
    ACTION   REASON
keys.vault
    create   not on the cluster
virtualnetworklinks.network
    blocked  keys.vault stays and requires it; remove that too
`,
	} {
		var got strings.Builder
		crds := newTable("CRD", "ACTION", "REASON")
		crds.add("keys.vault.example.com", "create", "not on the cluster")
		crds.add("virtualnetworklinks.network.example.com", "blocked", "keys.vault.example.com stays and requires it; remove that too")
		crds.printCRDs(&output{w: &got, columns: func() int { return columns }}, false)
		if diff := cmp.Diff(want[1:], got.String()); diff != "" {
			t.Errorf("in %d columns (-want +got):\n%s", columns, diff)
		}
	}
}

func TestTableKeepsEveryWordAtAnyWidth(t *testing.T) {
	row := []string{strings.Repeat("n", 35), "blocked", "", "漢字漢字漢字 " + strings.Repeat("word ", 20) + strings.Repeat("p", 36)}
	for columns := 1; columns < 200; columns++ {
		var got strings.Builder
		crds := newTable("CRD", "ACTION", "STATUS", "REASON")
		crds.add(row...)
		crds.print(&output{w: &got, columns: func() int { return columns }})
		if diff := cmp.Diff(strings.Fields("CRD ACTION STATUS REASON "+strings.Join(row, " ")), strings.Fields(got.String())); diff != "" {
			t.Fatalf("in %d columns (-want +got):\n%s", columns, diff)
		}
		for line := range strings.SplitSeq(got.String(), "\n") {
			if columns >= 40 && cells(line) > columns {
				t.Fatalf("in %d columns, a line has %d: %q", columns, cells(line), line)
			}
		}
	}
}

func TestManyAlikeRowsAreSummedByGroup(t *testing.T) {
	for all, want := range map[bool]string{false: `CRD                ACTION
odd.a.example.com  blocked
31 CRDs            create
The 31 CRDs by API group (*.example.com); --all names them:
  a(16) b(15)
`, true: "w30.a.example.com  create\n"} {
		var got strings.Builder
		crds := newTable("CRD", "ACTION")
		crds.add("odd.a.example.com", "blocked")
		for i := range maxAlikeRows + 1 {
			crds.add(fmt.Sprintf("w%d.%c.example.com", i, 'a'+i%2), "create")
		}
		crds.printCRDs(&output{w: &got}, all)
		if !strings.HasSuffix(got.String(), want) {
			t.Errorf("with all %t, got\n%s\nwant it to end in\n%s", all, &got, want)
		}
	}
}

func TestMessageWrapsButKeepsACommandWhole(t *testing.T) {
	var got strings.Builder
	(&output{w: &got, columns: func() int { return 30 }}).message(0, "hint", "first run `crdset install --adopt` with this catalog, and then again")
	if diff := cmp.Diff("hint: first run\n  `crdset install --adopt`\n  with this catalog, and then\n  again\n", got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestColourIsForATerminalThatWantsIt(t *testing.T) {
	for _, tc := range []struct{ term, noColor, want string }{
		{"xterm", "", "\x1b[31merror\x1b[0m: "},
		{"xterm", "1", "error: "},
		{"dumb", "", "error: "},
	} {
		t.Setenv("TERM", tc.term)
		t.Setenv("NO_COLOR", tc.noColor)
		if got := runOnTerminal(t.Context(), 100, "list"); !strings.HasPrefix(got, tc.want) {
			t.Errorf("TERM=%s NO_COLOR=%s printed %q, want it to start with %q", tc.term, tc.noColor, got, tc.want)
		}
	}
}

func TestSlowWorkIsShownOnATerminalAndThenCleared(t *testing.T) {
	for _, tc := range []struct {
		name            string
		takes           time.Duration
		terminal, shown bool
	}{
		{"slow", 2050 * time.Millisecond, true, true},
		{"quick", busyAfter / 2, true, false},
		{"in a pipe", time.Minute, false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var written strings.Builder
			out := &output{w: &written}
			if tc.terminal {
				out.columns = func() int { return 80 }
			}
			done := showBusy(out, func() string { return "reading" })
			time.Sleep(tc.takes)
			done()
			if got := written.String(); strings.Contains(got, "reading (2.0s)") != tc.shown || (got != "") != tc.shown || screen(got)[0] != "" {
				t.Errorf("%s: wrote %q", tc.name, got)
			}
		})
	}
}

func TestDiffOfTwoRealReleasesFitsTwoScreens(t *testing.T) {
	old, next := corpus.Path(t, "prometheus-operator-v0.76.0.zip"), corpus.Path(t, "prometheus-operator.zip")
	t.Setenv("NO_COLOR", "1")
	t.Setenv("TERM", "xterm")
	const columns, rows = 100, 24
	shown, height := runOnTerminal(t.Context(), columns, "diff", old, next), 0
	for line := range strings.Lines(shown) {
		height += 1 + (len(line)-2)/columns
	}
	if height > 2*rows || !strings.Contains(shown, "spec.NomadSDConfigs") {
		t.Errorf("%d lines, want at most %d with the removed fields:\n%s", height, 2*rows, shown)
	}
}
