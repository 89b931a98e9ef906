package ctrlinstall

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/run"
)

// Management says what the operator does about its CRDs.
type Management string

// The values of --crd-management.
const (
	// Install writes the CRDs.
	Install Management = "install"
	// Verify writes none, and holds back the controllers whose CRDs are behind this release.
	Verify Management = "verify"
	// None leaves the CRDs to someone else, and needs no rights on them. A controller runs
	// whenever its kinds are served.
	None Management = "none"
)

// Options are the settings of [Add]. The zero value installs the catalog's default groups, and any
// other kind when the operator creates an object of it. Each flag is one plain field, so a program
// with another flag parser fills them itself.
type Options struct {
	// Pattern is the terms that the operator selects, separated by ";". They add to SelectionFile.
	Pattern string
	// DefaultPattern takes the place of Pattern while nothing else selects: no Pattern, no
	// CRDSelection, and no SelectionFile that has `include`, `values` or `defaults: false`.
	DefaultPattern string
	// SelectionFile is the path of a selection file, which is followed as it changes.
	SelectionFile string
	// Management is [Install] if it is empty.
	Management Management
	// Selections also follows the CRDSelection objects that name the catalog.
	Selections bool
	// OnDemand installs a kind when the operator creates an object of it. Nil means true.
	OnDemand *bool
	// PruneAfter removes a CRD that has no objects once no selection has claimed it for this
	// long. Zero removes nothing. The time starts again with each leader.
	PruneAfter time.Duration
	// AdoptFrom names the earlier owners whose CRDs the operator takes over, separated by ",".
	// [crdset.WithAdoptFrom] lists their forms.
	AdoptFrom string
	// CAFile is the path of the conversion webhooks' CA, in PEM, which is followed as it changes.
	// It takes the place of Overrides.CABundle.
	CAFile string
	// Installation tells this installation of the operator from others on the cluster, of which
	// the first to write a CRD decides its overrides. It is the operator's user name if it is empty.
	Installation string

	// Overrides go on each of the catalog's CRDs, whoever selected it. What SelectionFile's
	// overrides state takes precedence.
	Overrides catalog.Overrides
	// InstallOptions go to each call of package crdset that heeds them. Several calls can run at
	// once, and so can their calls of a progress function.
	InstallOptions []crdset.Option
}

// FlagSet is what [Options.BindFlags] needs of the FlagSet of package flag, or of pflag.
type FlagSet interface {
	StringVar(p *string, name, value, usage string)
	BoolVar(p *bool, name string, value bool, usage string)
	DurationVar(p *time.Duration, name string, value time.Duration, usage string)
}

// BindFlags defines the --crd-* flags. The values that the options have are their defaults.
func (o *Options) BindFlags(flags FlagSet) {
	o.OnDemand = ptr.To(o.onDemand())
	flags.StringVar(&o.Pattern, "crd-pattern", o.Pattern, "the CRDs to install with their dependencies, as `terms` separated by ';', or '*' for all")
	flags.StringVar(&o.SelectionFile, "crd-selection-file", o.SelectionFile, "a selection `file`, followed as it changes")
	flags.StringVar((*string)(&o.Management), "crd-management", string(cmp.Or(o.Management, Install)),
		"the `mode`: 'install' CRDs, only 'verify' them and hold back controllers whose CRDs are behind, or 'none'")
	flags.BoolVar(&o.Selections, "crd-selections", o.Selections, "also follow CRDSelection objects")
	flags.BoolVar(o.OnDemand, "crd-on-demand", *o.OnDemand, "install a CRD when the operator creates an object of its kind")
	flags.StringVar(&o.Overrides.Versions, "crd-versions", o.Overrides.Versions,
		"which `versions` of each CRD to install: 'all', or the 'newest' and those that the operator uses")
	flags.DurationVar(&o.PruneAfter, "crd-prune-after", o.PruneAfter, "remove a CRD that has no objects once it has been unclaimed this long; 0 is never")
	flags.StringVar(&o.AdoptFrom, "crd-adopt-from", o.AdoptFrom, "take over the CRDs of these earlier `owners`, such as 'helm' or 'kubectl', separated by ','")
	flags.StringVar(&o.CAFile, "crd-ca-file", o.CAFile, "the conversion webhooks' CA, as a PEM `file` that may rotate")
}

func (o Options) onDemand() bool { return ptr.Deref(o.OnDemand, true) }

// crdsetOptions returns the author's and the user's options for package crdset.
func (o Options) crdsetOptions() []crdset.Option {
	owners := strings.Fields(strings.ReplaceAll(o.AdoptFrom, ",", " "))
	if len(owners) == 0 {
		return o.InstallOptions
	}
	return append(slices.Clone(o.InstallOptions), crdset.WithAdoptFrom(owners...))
}

// validate names each setting in words, since the caller may have bound no flags.
func (o Options) validate() error {
	given, err := run.Collect(run.Install|run.Verify|run.Migrate|run.Prune, o.crdsetOptions())
	switch {
	case err != nil:
		return err
	case given.DryRun || given.Confirm != nil:
		return errors.New("an operator cannot make a dry run or ask for confirmation; leave those out of InstallOptions, and use the management verify to write nothing")
	case o.Management != Install && o.Management != Verify && o.Management != None:
		return fmt.Errorf("CRD management is %q; use install, verify or none", o.Management)
	case o.PruneAfter < 0:
		return fmt.Errorf("the time to prune CRDs after is %s; give one above zero, or 0 for never", o.PruneAfter)
	case o.PruneAfter > 0 && o.Management != Install:
		return fmt.Errorf("CRDs cannot be pruned when CRD management is %s; drop one of them", o.Management)
	case o.AdoptFrom != "" && o.Management != Install:
		return fmt.Errorf("CRDs cannot be adopted when CRD management is %s; drop one of them", o.Management)
	case o.Management == None && (o.Pattern != "" || o.SelectionFile != "" || o.Selections):
		return errors.New("a CRD pattern or selection does nothing when CRD management is none; drop one of them")
	}
	return nil
}
