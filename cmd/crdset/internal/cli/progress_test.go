package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/crdset/go-crdset/crdset"
)

func TestBarKeepsItsCountInANarrowTerminal(t *testing.T) {
	event := crdset.Event{Stage: crdset.StageWriting, Name: "servers.sql.example.com", Done: 5, Total: 10}
	for room, want := range map[int]string{
		79: "writing [############------------]  5/10 servers.sql.example.com",
		48: "writing [############------------]  5/10 servers",
		26: "writing [#####-----]  5/10",
		13: "writing  5/10",
		5:  " 5/10",
		0:  "",
	} {
		if diff := cmp.Diff(want, bar(event, room)); diff != "" {
			t.Errorf("in %d columns (-want +got):\n%s", room, diff)
		}
	}
}

// screen returns the lines that a terminal shows after this output.
func screen(output string) (lines []string) {
	for line := range strings.SplitSeq(output, "\n") {
		shown := ""
		for part := range strings.SplitSeq(line, "\r") {
			shown = part + shown[min(len(part), len(shown)):]
		}
		lines = append(lines, strings.TrimRight(shown, " "))
	}
	return lines
}

func TestProgressSpeaksOnlyOfWhatHoldsASlowRunUp(t *testing.T) {
	for name, tc := range map[string]struct {
		columns     func() int
		early, late []string
	}{
		"in a pipe": {nil, []string{""}, []string{"writing: 1 of 6 CRDs", "retry b: busy", "retry c: busy", "retry d: busy", ""}},
		"on a terminal": {
			func() int { return 80 }, []string{"writing [####--------------------] 1/6 a"},
			[]string{"retry b: busy", "retry c: busy", "retry d: busy", "writing [####--------------------] 1/6 a"},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var written strings.Builder
			p := startProgress(&output{w: &written, columns: tc.columns}, false)
			want := func(when string, lines []string) {
				p.mu.Lock()
				defer p.mu.Unlock()
				if diff := cmp.Diff(lines, screen(written.String())); diff != "" {
					t.Errorf("%s, %s (-want +got):\n%s", name, when, diff)
				}
			}
			for _, crd := range strings.Fields("a b c d e") {
				p.show(crdset.Event{Type: crdset.EventRetry, Stage: crdset.StageWriting, Name: crd, Message: "busy", Total: 6})
			}
			p.show(crdset.Event{Type: crdset.EventWritten, Stage: crdset.StageWriting, Name: "a", Done: 1, Total: 6})
			time.Sleep(slowRun - time.Second)
			want("early", tc.early)
			time.Sleep(3 * slowRun)
			want("late", tc.late)
			p.stop()
			p.delays["a"] = "nothing is printed once it has stopped"
			time.Sleep(3 * slowRun)
			want("at the end", append(tc.late[:len(tc.late)-1], ""))
		})
	}
}
