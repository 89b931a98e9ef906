//go:build unix

package integration_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

func TestCredentialsWorkAsInKubectl(t *testing.T) {
	claims := fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix())
	token := "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
	c := newCluster(t)
	c.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			testproxy.Fail(w, http.StatusUnauthorized, "Unauthorized")
			return
		}
		r.Header.Del("Authorization") // the proxy has its own
		next.ServeHTTP(w, r)
	})
	server := c.Config.Host
	kubeconfig := func(user string) string {
		return fmt.Sprintf(`current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: u, user: %s}]
`, server, user)
	}
	plugin := func(script string) string {
		return kubeconfig(fmt.Sprintf("{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: sh, args: [%s]}}", script))
	}
	scratch(t, files{
		"oidc":    kubeconfig(fmt.Sprintf("{auth-provider: {name: oidc, config: {idp-issuer-url: %q, client-id: crdset, id-token: %s}}}", server, token)),
		"stale":   plugin("stale.sh"),
		"failing": plugin("failing.sh"),
		"stale.sh": `token=stale; [ -e asked ] && token=` + token + `; : > asked
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$token'"}}'`,
		"failing.sh": "exit 3",
	})
	const plan = "plan -c catalog --kubeconfig "
	runSteps(t, []step{
		{name: "an OIDC provider", args: plan + "oidc", want: ok("⋮1 CRD: 1 create\n")},
		{name: "a plugin whose first token is stale", args: plan + "stale", want: ok("⋮1 CRD: 1 create\n")},
		{name: "a plugin that fails", args: plan + "failing", want: failed("…getting credentials: exec: executable sh failed with exit code 3…")},
	})
}
