package render

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
)

const (
	// secretLimit is the most data that a Secret holds. Helm keeps a release in one.
	secretLimit = 1 << 20
	// releaseReserve is for what only Helm knows: names, times and the user's values.
	releaseReserve = 16 << 10
	// chartFileLimit is the largest file that Helm loads.
	chartFileLimit = 5 << 20

	sizeRemedies = "select fewer CRDs or exclude optional groups, render from a pack without descriptions, " +
		"split the selection into charts that share no CRD, or render yaml or kustomize instead"
)

// A release measures a chart as Helm stores it: JSON, gzip, base64. Each CRD is in it twice, once
// in the manifest and once as a file, whose own base64 compresses badly.
type release struct {
	files, manifest *gzip.Writer
	compressed      bytes.Buffer
	crds, added     int
}

func newRelease(crds int) *release {
	r := &release{crds: crds}
	r.files, _ = gzip.NewWriterLevel(&r.compressed, gzip.BestCompression) // the level is valid
	r.manifest, _ = gzip.NewWriterLevel(&r.compressed, gzip.BestCompression)
	return r
}

func (r *release) kib() int {
	return (base64.StdEncoding.EncodedLen(r.compressed.Len()) + releaseReserve + 1023) >> 10
}

func (r *release) addFile(path string, data []byte) {
	fmt.Fprintf(r.files, `{"name":%q,"data":"%s"},`, path, base64.StdEncoding.EncodeToString(data))
}

// addCRD fails once the release is so large that its full size would tell the user nothing more.
func (r *release) addCRD(path string, data []byte) error {
	if len(data) > chartFileLimit {
		return fmt.Errorf("%w: %s is %d KiB, and Helm loads no file above %d KiB; %s", ErrTooLarge, path, len(data)>>10, chartFileLimit>>10, sizeRemedies)
	}
	r.added++
	r.addFile(path, data)
	if err := json.NewEncoder(r.manifest).Encode(fmt.Sprintf("---\n# Source: chart/%s\n%s\n", helmTemplatePath, data)); err != nil {
		return err
	}
	if r.compressed.Len() > 4*secretLimit {
		return r.check()
	}
	return nil
}

// check ends the measurement.
func (r *release) check() error {
	if err := errors.Join(r.files.Close(), r.manifest.Close()); err != nil || r.kib() <= secretLimit>>10 {
		return err
	}
	counted := fmt.Sprintf("its %d CRDs", r.crds)
	if r.added < r.crds {
		counted = fmt.Sprintf("the first %d of %s", r.added, counted)
	}
	return fmt.Errorf("%w: with every group on, %s make a release of %d KiB, and Helm's Secret holds %d KiB; %s",
		ErrTooLarge, counted, r.kib(), secretLimit>>10, sizeRemedies)
}
