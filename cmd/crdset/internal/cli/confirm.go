package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// ask reports whether the user agrees to delete so many CRDs.
func ask(ctx context.Context, cmd *cobra.Command, crds int) bool {
	log := stderr(cmd)
	printf(log, "Delete %s? [y/N] ", count(crds, "CRD"))
	answer := make(chan string, 1)
	go func() { // a read cannot be interrupted
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		if !strings.HasSuffix(line, "\n") || !isTerminal(cmd.InOrStdin()) { // nothing has ended the question's line
			printf(log, "\n")
		}
		if line == "" {
			printf(log, "No answer came; in a script, give --yes.\n")
		}
		word := strings.ToLower(strings.TrimSpace(line))
		return word == "y" || word == "yes"
	case <-ctx.Done():
		printf(log, "\n")
		return false
	}
}

func isTerminal(r io.Reader) bool {
	file, ok := r.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
