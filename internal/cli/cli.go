// Package cli is the crdset command. It parses flags and prints; the decisions are the library's.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// Main runs the command as a process, and returns its exit code.
func Main() int {
	klog.SetLogger(logr.Discard()) // client-go would repeat errors that we report
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs the command with these arguments and streams, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(append([]string{}, args...)) // for nil, cobra would read os.Args
	root.SetIn(stdin)
	out := &checkedWriter{w: stdout}
	root.SetOut(out)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil && out.err != nil {
		err = failure{fmt.Errorf("writing the output: %w", out.err)}
	}
	if err == nil {
		return 0
	}
	for line := range strings.Lines(err.Error()) {
		printf(stderr, "error: %s\n", strings.TrimSuffix(line, "\n"))
	}
	switch {
	case errors.As(err, new(inputError)), errors.As(err, new(*catalog.TermError)), errors.Is(err, crdset.ErrUsage):
		return exitUsage
	case errors.As(err, new(failure)):
		return exitFailure
	}
	printf(stderr, "See '%s --help'.\n", cmd.CommandPath())
	return exitUsage
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "crdset",
		Short: "Install the CRDs that you need from a catalog, and no others",
		Long: `crdset resolves a selection of a catalog's CRDs to its dependencies, and installs only those.

A catalog is a file, folder or zip of CRDs, or a pack. A TERM is a group (sql), an API group
(sql.example.com), group/Kind, a CRD's name, or a kind, plural or short name. Quote globs: '*'.

Exit codes: 0 success, 1 failure or refusal, 2 bad usage or input.`,
		Example: `  crdset list -c config/crd
  crdset resolve -c config/crd sql
  crdset install -c config/crd sql`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Without a cluster:", []*cobra.Command{newList(), newResolve(), newWhy(), newGraph(), newLint(), newPack(), newRender()}},
		{"On a cluster:", []*cobra.Command{newPlan(), newInstall(), newVerify(), newWait(), newExport(), newMigrate(), newRemove(), newPrune()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == "github.com/crdset/go-crdset" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

// failure marks an error of a command's own work. Any other error is cobra's, about the command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// inputError marks a fault in what the user gave: a file, a term or a flag's value.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

func badInput(err error) error {
	if err == nil {
		return nil
	}
	return inputError{err}
}

// runs adapts a command's work for RunE.
func runs(work func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := work(cmd, args); err != nil {
			return failure{err}
		}
		return nil
	}
}

// checkedWriter remembers a failed write, so that a full disk is not a success.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	if c.err == nil {
		c.err = err
	}
	return n, err
}
