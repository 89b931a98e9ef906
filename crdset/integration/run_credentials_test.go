package integration_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/internal/testing/testproxy"
)

// A real restart cannot be made to show its 403s, which last only a moment, so the proxy stands in
// for those. TestBesideALaggingServer restarts one.
func TestARestartingServersRefusalsAreRiddenOut(t *testing.T) {
	for name, restartAt := range map[string]int32{"before the run": 1, "among the writes": 8, "in the wait": 12} {
		t.Run(name, func(t *testing.T) {
			f := newKubeFixture(t)
			f.become(f.onCRDs("get list create patch"))
			var requests atomic.Int32
			f.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				switch n := requests.Add(1) - restartAt; {
				case n == 0 && restartAt > 1:
					testproxy.Reset()
				case n >= 0 && n <= 12:
					testproxy.Fail(w, http.StatusForbidden, "the roles are not loaded yet")
				default:
					next.ServeHTTP(w, r)
				}
			})
			opts := []crdset.Option{crdset.WithConcurrency(4)}
			if restartAt == 1 {
				// Until it has allowed a request, a server is taken to be starting only for a while.
				opts = append(opts, longPauses)
			}
			report := must(crdset.Install(t.Context(), f.proxy.Config, f.all("1.0.0", f.many(10)...), opts...))(t)
			if report.Count(crdset.Create) != 10 || len(report.Findings) > 0 || requests.Load() <= restartAt+12 {
				t.Errorf("after %d requests, got %+v", requests.Load(), report)
			}
		})
	}
}

func TestACredentialPluginIsTreatedAsKubectlTreatsIt(t *testing.T) {
	const credential = `echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}'`
	for name, tc := range map[string]struct {
		// first and later are what the plugin does on its first run and after it, with GOOD for a valid token.
		first, later string
		check        func(err error, runs int) bool
	}{
		"its first token is stale": {fmt.Sprintf(credential, "stale"), fmt.Sprintf(credential, "GOOD"), func(err error, runs int) bool {
			return err == nil && runs == 2
		}},
		"every token is wrong": {fmt.Sprintf(credential, "stale"), fmt.Sprintf(credential, "stale"), func(err error, runs int) bool {
			return apierrors.IsUnauthorized(err) && runs <= 7
		}},
		"it fails": {"exit 3", "exit 3", func(err error, runs int) bool {
			return err != nil && strings.Contains(err.Error(), "credential plugin failed") && strings.Contains(err.Error(), "exit code 3") && runs <= 3
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newKubeFixture(t)
			log := filepath.Join(t.TempDir(), "runs")
			script := fmt.Sprintf(`if [ -e "$0" ]; then echo >> "$0"; %s; else echo >> "$0"; %s; fi`, tc.later, tc.first)
			config := rest.AnonymousClientConfig(f.admin)
			config.ExecProvider = &clientcmdapi.ExecConfig{
				APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
				Command: "sh", Args: []string{"-c", strings.ReplaceAll(script, "GOOD", f.admin.BearerToken), log},
			}
			_, err := crdset.Install(t.Context(), config, f.all("1.0.0", f.crd("Widget")))
			if runs := len(must(os.ReadFile(log))(t)); !tc.check(err, runs) {
				t.Errorf("got %v, after %d runs of the plugin", err, runs)
			}
		})
	}
}
