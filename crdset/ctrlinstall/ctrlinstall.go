package ctrlinstall

import (
	"cmp"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/crdset"
	"github.com/crdset/go-crdset/crdset/internal/demand"
	"github.com/crdset/go-crdset/discovery/ctrlgate"
	"github.com/crdset/go-crdset/internal/gateseam"
)

// Add has the manager keep the selected CRDs of the catalog installed, and has the gate hold each
// controller back until its CRDs store this release's fields. In every mode, a kind of the catalog
// that is absent reads as empty. Call it once for a catalog, before the manager starts. It makes
// no request.
//
// The error wraps [crdset.ErrUsage] if the options, or the files that they name, are wrong. Once
// the manager runs, a failure is logged and tried again; only InstallOptions that name no CRD of the
// catalog stop it.
func Add(mgr manager.Manager, gate *ctrlgate.Gate, cat *catalog.Catalog, options Options) error {
	if mgr == nil || gate == nil || cat == nil {
		return fmt.Errorf("%w: the manager, the gate and the catalog must not be nil", crdset.ErrUsage)
	}
	options.Management = cmp.Or(options.Management, Install)
	if options.Management == None {
		options.CAFile = "" // a chart may pass it in every mode, and mount the file only where it is used
	}
	seam, own := gateseam.GateOf(mgr.GetHTTPClient()), new(ownSelection).reload(cat, options)
	err := cmp.Or(options.validate(), own.err)
	switch {
	case seam == nil:
		err = errors.New("the gate is not this manager's; make it with ctrlgate.New(mgr)")
	case cat.Name() == "" && options.Management != None:
		err = errors.New("the catalog has no name to own its CRDs by; set `name` in catalog.yaml, or use catalog.WithName")
	}
	if errors.Is(err, crdset.ErrUsage) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w: %w", crdset.ErrUsage, err)
	}
	r, err := newReconciler(mgr, seam, own, options)
	if err != nil {
		return err
	}
	demand.Serve(seam, cat, onDemand{r}, r.metadata.Resource(demand.CRDResource), r.notices)
	if options.Management == None {
		return nil
	}
	for _, name := range cat.Names() {
		r.verdicts.set(name, unchecked)
	}
	seam.OnUse(r.noteUse)
	seam.OnChange(r.noteDiscoveryChange)
	seam.AddHealthCheck(r.healthy)
	return mgr.Add(r)
}
