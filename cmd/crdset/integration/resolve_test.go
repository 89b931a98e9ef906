package integration_test

import (
	"testing"

	"github.com/crdset/go-crdset/internal/testing/testcrd"
)

func TestResolve(t *testing.T) {
	scratch(t, files{"widget.yaml": crdFile(t, testcrd.New("example.com", "Widget", "v1", "v2", "v3", "v4"))})
	runSteps(t, []step{
		{name: "counts the versions saved", args: "resolve -c widget.yaml Widget --versions newest --keep-version example.com/v2",
			want: ok("⋮1 of 1 CRD, with 3 of their 4 versions (1 saved)\n")},
		{name: "says why each CRD is in", args: "resolve -c catalog sql", want: ok(`
CRD                                  WHY
databases.sql.example.com            selected by sql
keyrings.vault.example.com           required by keys.vault.example.com
keys.vault.example.com               recommended by servers.sql.example.com
projects.core.example.com            default group core
servers.sql.example.com              selected by sql
virtualnetworks.network.example.com  recommended by servers.sql.example.com (spec.networkRef)
6 of 16 CRDs
`)},
		{name: "prints sorted names alone", args: "resolve -c catalog Topic KeyRing -o name",
			want: ok("keyrings.vault.example.com\nprojects.core.example.com\ntopics.messaging.example.com\n")},
		{name: "prints JSON with the chain", args: "resolve -c catalog Subnet --no-defaults -o json", want: ok(`{
  "crds": [
    {
      "name": "subnets.network.example.com",
      "required": true,
      "reason": "selected by Subnet",
      "digest": "sha256:…",
      "versions": [
        "v1"
      ],
      "chain": []
    },
    {
      "name": "virtualnetworks.network.example.com",
      "required": false,
      "reason": "recommended by subnets.network.example.com (spec.networkRef)",
      "digest": "sha256:…",
      "versions": [
        "v1"
      ],
      "chain": [
        {
          "from": "subnets.network.example.com",
          "to": "virtualnetworks.network.example.com",
          "strength": "recommends",
          "path": "spec.networkRef"
        }
      ]
    }
  ]
}
`)},
		{name: "prints an empty list, not null", args: "resolve -c catalog --no-defaults -o json", want: outcome{0, "{\n  \"crds\": []\n}\n", "warning: …\n"}},
	})
}
