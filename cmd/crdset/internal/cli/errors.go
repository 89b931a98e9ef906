package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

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

// explain prints the error that ended cmd, and returns the exit code.
func explain(w *output, cmd *cobra.Command, args []string, err error) int {
	text := err.Error()
	if apierrors.IsUnauthorized(err) {
		text += "; log in again, or check the kubeconfig's user"
	}
	if !cmd.HasParent() && len(args) > 0 && args[0] != "" {
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			text += "; did you mean " + strings.Join(near, " or ") + "?"
		}
	}
	say := w.message
	if errors.Is(err, crdset.ErrBlocked) {
		say = w.fitted().remark
	}
	for line := range strings.Lines(text) {
		say(0, "error", strings.TrimSuffix(line, "\n"))
	}
	var reported reportedError
	errors.As(err, &reported)
	printHints(w, cmd, reported.report, err)
	switch {
	case errors.As(err, new(inputError)), errors.As(err, new(*catalog.TermError)), errors.Is(err, crdset.ErrUsage):
		return exitUsage
	case errors.As(err, new(failure)):
		return exitFailure
	}
	printf(w, "See '%s --help'.\n", cmd.CommandPath())
	return exitUsage
}

// takes checks the number of arguments. Cobra's own checks name no remedy.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("%s takes %s", cmd.Name(), what)
		}
		return nil
	}
}

// wholeCatalog is the check of a command that has no selection.
func wholeCatalog() cobra.PositionalArgs {
	return takes(0, 0, "no arguments: it covers the whole catalog, which -c names")
}
