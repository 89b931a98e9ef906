//go:build unix

package integration_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/crdset/go-crdset/internal/testing/testcluster"
)

// process is the command, running on its own.
type process struct {
	cmd   *exec.Cmd
	stdin io.Writer
	// Files, unlike buffers, can be read while it runs.
	stdout, stderr string
	began          time.Time
}

func start(t *testing.T, args string) process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	create := func() *os.File {
		file, err := os.Create(filepath.Join(t.TempDir(), "output"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		return file
	}
	stdout, stderr := create(), create()
	cmd := exec.CommandContext(t.Context(), self, strings.Fields(args)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), asCommand+"=1"), stdout, stderr
	began := time.Now()
	stdin, err := cmd.StdinPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	return process{cmd, stdin, stdout.Name(), stderr.Name(), began}
}

func (p process) awaitStderr(t *testing.T, text string) {
	t.Helper()
	testcluster.Eventually(t, fmt.Sprintf("%q on standard error", text), func() bool { return strings.Contains(read(t, p.stderr), text) })
}

// signalled is the exit code of a process that a signal ended.
const signalled = -1

func (p process) end(t *testing.T, sig syscall.Signal) outcome {
	t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		t.Fatal(err)
	}
	if err := p.cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{p.cmd.ProcessState.ExitCode(), read(t, p.stdout), withoutTimings(read(t, p.stderr), p.began)}
}

func TestInstallThatIsStoppedHalfWayIsFinishedByTheNext(t *testing.T) {
	stopped := outcome{1, `
CRD                        ACTION  STATUS   REASON
databases.sql.example.com  create  pending  not on the cluster
projects.core.example.com  create  written  not on the cluster
servers.sql.example.com    create  pending  not on the cluster
3 CRDs: 3 create; 2 pending, 1 written in …s
`, `
servers.sql.example.com
  warning: interrupted during a write, which may have landed
⋮error: stopped early, and a second run will finish: … signal received
`}
	for sig, want := range map[syscall.Signal]outcome{
		syscall.SIGINT:  stopped,
		syscall.SIGTERM: stopped,
		syscall.SIGKILL: {Code: signalled},
	} {
		t.Run(sig.String(), func(t *testing.T) {
			scratch(t, nil)
			c := newCluster(t)
			// These three require each other in a row, and the second one's write is held.
			const selection = " -c catalog sql --no-recommends"
			var held atomic.Bool
			c.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method != http.MethodPatch || !strings.Contains(r.URL.Path, "/servers.") {
					next.ServeHTTP(w, r)
					return
				}
				held.Store(true)
				<-r.Context().Done()
			})
			p := start(t, "install"+selection)
			testcluster.Eventually(t, "the second write", held.Load)
			check(t, "the stopped run", want, p.end(t, sig))
			c.wantCRDs(t, "projects")

			c.Intercept(nil)
			check(t, "the next run", outcome{0, "⋮3 CRDs: 2 create, 1 unchanged; 3 done in …\n", "⋮"}, run(t, "install"+selection, ""))
			c.wantCRDs(t, "databases", "projects", "servers")
		})
	}
}

func TestOneInterruptEndsWhateverIsAwaited(t *testing.T) {
	scratch(t, nil)
	c := newCluster(t)
	mustRun(t, "install -c catalog Topic")
	c.Take()
	t.Run("an answer", func(t *testing.T) {
		p := start(t, "remove -c catalog Topic")
		p.awaitStderr(t, "[y/N]")
		check(t, "remove", outcome{1, "", "⋮Delete 1 CRD? [y/N] \nerror: declined; nothing was deleted\n"}, p.end(t, syscall.SIGINT))
	})
	t.Run("a kind", func(t *testing.T) {
		p := start(t, "wait sql.example.com/v1/Server")
		p.awaitStderr(t, "waiting")
		check(t, "wait", outcome{1, "", "waiting: …\nerror: stopped waiting …: sql.example.com/v1/Server is …\n"}, p.end(t, syscall.SIGINT))
	})
	t.Run("standard input", func(t *testing.T) {
		p := start(t, "install -c catalog --for -")
		// More than a pipe holds, so the write ends only once the command is reading.
		if _, err := p.stdin.Write(bytes.Repeat([]byte("\n"), 2<<20)); err != nil {
			t.Fatal(err)
		}
		// SIGTERM, because a shell has its background jobs ignore a SIGINT that they do not catch.
		check(t, "install", outcome{Code: signalled}, p.end(t, syscall.SIGTERM))
	})
	c.wantNoWrite(t)
}
