package ctrlinstall

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/crdset/go-crdset/catalog"
	"github.com/crdset/go-crdset/internal/crd/definition"
)

// filePollInterval is how often files are read. Unlike a notification, a read sees through the
// links by which the kubelet swaps a mounted ConfigMap or Secret.
const filePollInterval = time.Second

// ownSelection is what the operator's options and files select. It is immutable.
type ownSelection struct {
	// set is what they state, and byDefault what holds while no CRDSelection exists.
	set, byDefault *catalog.Set
	overrides      catalog.Overrides
	// err is the fault in the files. The other fields then have what was last valid.
	err error
	// files is what was read, to tell when to resolve again.
	files [2]file
}

type file struct{ content, fault string }

func readFile(path string) file {
	if path == "" {
		return file{}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return file{fault: err.Error()}
	}
	return file{content: string(data)}
}

// followFiles is the task that reads the selection file and the CA file.
func (r *reconciler) followFiles(context.Context) (time.Duration, error) {
	if r.options.SelectionFile == "" && r.options.CAFile == "" {
		return 0, nil
	}
	last := r.own.Load()
	if next := last.reload(r.catalog, r.options); next != last {
		r.own.Store(next)
		r.enqueue(taskSelect)
	}
	return filePollInterval, nil
}

// reload returns s itself if the files have not changed. A fault in one does not keep a change in
// the other from taking effect: the CA must rotate even while the selection has a typo.
func (s *ownSelection) reload(cat *catalog.Catalog, options Options) *ownSelection {
	next := *s
	next.files = [2]file{readFile(options.SelectionFile), readFile(options.CAFile)}
	if s.set != nil && next.files == s.files {
		return s
	}
	next.err = next.resolve(cat, options, next.files[0])
	if options.CAFile == "" {
		return &next
	}
	switch ca := next.files[1]; {
	case ca.fault != "":
		next.overrides.CABundle, next.err = s.overrides.CABundle, errors.Join(next.err, fmt.Errorf("reading the CA file: %s", ca.fault))
	case !definition.IsCA([]byte(ca.content)):
		next.overrides.CABundle, next.err = s.overrides.CABundle, errors.Join(next.err, fmt.Errorf("the CA file %s holds no certificate; give PEM, not base64", options.CAFile))
	default:
		next.overrides.CABundle = []byte(ca.content)
	}
	return &next
}

// resolve changes nothing if it fails.
func (s *ownSelection) resolve(cat *catalog.Catalog, options Options, from file) (err error) {
	var selection catalog.Selection
	if from.fault != "" {
		return fmt.Errorf("reading the CRD selection file: %s", from.fault)
	}
	if options.SelectionFile != "" {
		if selection, err = catalog.ReadSelection(options.SelectionFile, bytes.NewBufferString(from.content)); err != nil {
			return err
		}
	}
	if options.Pattern != "" {
		selection.Include = append(selection.Include, options.Pattern)
	}
	selection.Overrides = mergeOverrides(options.Overrides, selection.Overrides)
	set, err := cat.Resolve(selection)
	if err != nil {
		return fmt.Errorf("the operator's CRD selection: %w", err)
	}
	byDefault := set
	if selects := selection.Include != nil || len(selection.Values) > 0 || selection.NoDefaults; !selects && options.DefaultPattern != "" {
		selection.Include = []string{options.DefaultPattern}
		if byDefault, err = cat.Resolve(selection); err != nil {
			return fmt.Errorf("the operator's default CRD pattern: %w", err)
		}
	}
	s.set, s.byDefault, s.overrides = set, byDefault, selection.Overrides
	return nil
}

// mergeOverrides returns base with whatever the file states.
func mergeOverrides(base, file catalog.Overrides) catalog.Overrides {
	// A webhook has a URL or a Service, so stating one drops the other.
	if file.WebhookURL != "" {
		base.WebhookURL, base.WebhookService = file.WebhookURL, catalog.Service{}
	}
	if from := file.WebhookService; from != (catalog.Service{}) {
		to := base.WebhookService
		base.WebhookURL, base.WebhookService = "", catalog.Service{
			Namespace: cmp.Or(from.Namespace, to.Namespace), Name: cmp.Or(from.Name, to.Name), Port: cmp.Or(from.Port, to.Port),
		}
	}
	base.InjectCAFrom, base.Versions = cmp.Or(file.InjectCAFrom, base.InjectCAFrom), cmp.Or(file.Versions, base.Versions)
	base.Clear, base.KeepVersions = slices.Concat(base.Clear, file.Clear), slices.Concat(base.KeepVersions, file.KeepVersions)
	base.Labels, base.Annotations = mergeMaps(base.Labels, file.Labels), mergeMaps(base.Annotations, file.Annotations)
	return base
}

func mergeMaps(base, over map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}
