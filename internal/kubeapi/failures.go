package kubeapi

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// reply is how one try of a request ended. Its status is zero if it has an error.
type reply struct {
	status     int
	body       []byte
	retryAfter time.Duration
	err        error
}

func (r reply) succeeded() bool { return r.err == nil && r.status < http.StatusBadRequest }

func (r reply) failure() error {
	if r.err != nil {
		return r.err
	}
	return fmt.Errorf("the server answered %d %s", r.status, http.StatusText(r.status))
}

// fillingCache reports whether the server is filling its cache of one kind. It answers 429 then,
// which says nothing of its load.
func (r reply) fillingCache() bool {
	return r.status == http.StatusTooManyRequests && mentions(string(r.body), "storage is (re)initializing")
}

// transient reports whether the failure may pass, so that another try is worthwhile.
func (r reply) transient() bool {
	switch {
	case r.err != nil:
		return !errors.As(r.err, new(*tls.CertificateVerificationError)) && !errors.Is(r.err, errCredentials)
	case r.succeeded(), r.status == http.StatusNotImplemented:
		return false
	// The server reports these as its own faults. A webhook that is down may be waiting for this very run to end.
	case tooLarge(string(r.body)), mentions(string(r.body), "failed to create typed patch object", conversionFailed):
		return false
	}
	return r.status >= 500 || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}

// mayHaveLanded reports whether a write failed in a way that does not say whether it was carried out.
func (r reply) mayHaveLanded() bool {
	return (r.err != nil || r.status >= 500) && r.transient() && !errors.Is(r.err, errStarting)
}

const conversionFailed = "conversion webhook"

// IsConversionFailure reports whether a request failed because a conversion webhook did.
func IsConversionFailure(err error) bool {
	return err != nil && mentions(err.Error(), conversionFailed)
}

// IsDeniedByRBAC reports whether a request was forbidden for want of a right, and not by admission.
func IsDeniedByRBAC(err error) bool {
	return apierrors.IsForbidden(err) && !deniedByAdmission(err.Error())
}

// IsDeniedByPolicy reports whether a ValidatingAdmissionPolicy refused a request.
func IsDeniedByPolicy(err error) bool {
	return err != nil && mentions(err.Error(), "ValidatingAdmissionPolicy")
}

func deniedByAdmission(message string) bool {
	return mentions(message, "admission webhook", "ValidatingAdmissionPolicy")
}

// IsTooLarge reports whether the server or its etcd refused an object for its size.
func IsTooLarge(err error) bool {
	return apierrors.IsRequestEntityTooLargeError(err) || err != nil && tooLarge(err.Error())
}

// tooLarge knows etcd's refusals, which arrive as a 500 that only the message tells from others.
func tooLarge(message string) bool {
	return mentions(message, "request is too large", "message larger than max")
}

// IsStale reports whether a guarded write was refused because the object has changed, come or gone.
func IsStale(err error) bool {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return true
	}
	cause, ok := apierrors.StatusCause(err, "FieldValueInvalid")
	return ok && cause.Field == "metadata.uid"
}

// RetryStale calls f, which reads and then writes, again for as long as another writer was first.
// It gives up after 50 tries, so that two writers who disagree do not take turns for ever.
func RetryStale(f func() error) (last error) {
	// OnError's own result is no use: it turns a cancelled context's error into nil.
	_ = retry.OnError(wait.Backoff{Duration: 2 * time.Millisecond, Factor: 1.1, Jitter: 1, Steps: 50}, IsStale, func() error {
		last = f()
		return last
	})
	return last
}

// naming adds the right that is lacking to a request that was forbidden.
func naming(err error, verbs, what string) error {
	if IsDeniedByRBAC(err) {
		return fmt.Errorf("not allowed to %s %s; grant that: %w", verbs, what, err)
	}
	return err
}

func mentions(message string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}
