package integration_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// report is the part of the JSON output that is promised.
type report struct {
	CRDs []result `json:"crds"`
}

type result struct {
	Name     string    `json:"name"`
	Selected bool      `json:"selected"`
	Action   string    `json:"action"`
	Reason   string    `json:"reason"`
	Status   string    `json:"status"`
	Error    string    `json:"error"`
	Findings []finding `json:"findings"`
}

type finding struct {
	Severity string `json:"severity"`
	Path     string `json:"path"`
	Message  string `json:"message"`
}

func TestJSONHasEveryPromisedKey(t *testing.T) {
	narrowed(t)
	want := outcome{1, `{
  "crds": [
    {
      "name": "gadgets.a.example.com",
      "selected": true,
      "action": "create",
      "reason": "not on the cluster",
      "status": "pending",
      "ready": false,
      "error": "",
      "findings": [],
      "seconds": {
⋮      }
    },
    {
      "name": "widgets.a.example.com",
      "selected": true,
      "action": "blocked",
      "reason": "…",
      "status": "skipped",
      "ready": …,
      "error": "",
      "findings": [
        {
          "severity": "blocking",
          "code": "data-loss",
          "version": "v1",
          "path": "spec.color",
          "object": "default/one",
          "message": "…default/one…"
        }
      ],
⋮  ],
  "findings": [],
  "serverThrottled": 0,
⋮  "seconds": …
}
`, "⋮"}
	for _, command := range []string{"plan", "install", "verify"} {
		check(t, command, want, run(t, command+" -c next.yaml --name widgets * -o json", ""))
	}
	check(t, "check", want, run(t, "check -c next.yaml -o json", ""))
}

func TestJSONTellsHowFarEachCRDGot(t *testing.T) {
	scratch(t, nil)
	newCluster(t).Intercept(denyKeyRings("denied by policy"))
	const keyRings, projects, topics = "keyrings.vault.example.com", "projects.core.example.com", "topics.messaging.example.com"
	for _, tc := range []struct {
		args string
		code int
		want []result
	}{
		{"verify --no-defaults", 0, []result{}},
		{"install Topic --no-defaults", 0, []result{{Name: topics, Selected: true, Action: "create", Status: "done"}}},
		{"install KeyRing", 1, []result{
			{Name: keyRings, Selected: true, Action: "create", Status: "failed", Error: "denied by policy"},
			{Name: projects, Selected: true, Action: "create", Status: "done"},
			{Name: topics, Action: "unchanged", Status: "done"},
		}},
		{"prune --dry-run", 0, []result{{Name: topics, Action: "delete", Status: "pending"}}},
		{"prune", 1, []result{{Name: topics, Action: "delete", Status: "pending"}}},
		{"remove Topic --yes", 0, []result{{Name: topics, Action: "delete", Status: "done"}}},
		{"migrate", 0, []result{{Name: projects, Selected: true, Action: "unchanged", Status: "done"}}},
	} {
		got := run(t, tc.args+" -c catalog -o json", "")
		if diff := cmp.Diff(tc.want, decode[report](t, got).CRDs, cmpopts.IgnoreFields(result{}, "Reason", "Findings")); diff != "" || got.Code != tc.code {
			t.Errorf("%s: exit %d, want %d (-want +got):\n%s", tc.args, got.Code, tc.code, diff)
		}
	}
}
