// Package notice tells an administrator what an embedded installer does, in the log and as
// Kubernetes Events. It says each thing once, until that thing has gone away.
package notice

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
)

const (
	// The server sets these limits on an Event.
	maxNoteBytes     = 1024
	maxInstanceBytes = 128

	sendTimeout = 10 * time.Second
)

// A Notice is something that an administrator should hear of.
type Notice struct {
	about                      corev1.ObjectReference
	eventType, reason, message string
}

// Warning returns a notice of something that needs attention.
func Warning(about corev1.ObjectReference, reason, message string) Notice {
	return Notice{about, corev1.EventTypeWarning, reason, message}
}

// Normal returns a notice of something that went as planned.
func Normal(about corev1.ObjectReference, reason, message string) Notice {
	return Notice{about, corev1.EventTypeNormal, reason, message}
}

// AboutCRD refers to a CRD. The UID may be empty, but kubectl describe finds Events by it.
func AboutCRD(name string, uid types.UID) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: name, UID: uid}
}

// AboutCatalog refers to no object of the cluster, which an Event allows.
func AboutCatalog(name string) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "crdset.io/v1", Kind: "Catalog", Name: name}
}

// A Reporter sends notices. It is safe for concurrent use.
type Reporter struct {
	log      logr.Logger
	events   eventsclient.EventInterface
	instance string

	mu sync.Mutex
	// current has the last notices on each topic.
	current map[string]map[Notice]bool
}

// NewReporter returns a Reporter that speaks for this pod's installer of a catalog.
func NewReporter(log logr.Logger, client eventsclient.EventsGetter, catalogName string) *Reporter {
	pod, _ := os.Hostname() // the catalog's name will do without it
	return &Reporter{
		// The Events of a cluster-scoped object live in the default namespace.
		log: log, events: client.Events(metav1.NamespaceDefault),
		instance: Truncate(catalogName+"-"+pod, maxInstanceBytes), current: map[string]map[Notice]bool{},
	}
}

// Report sends the notices that the last report on the topic lacked, so one that goes away and
// comes back is sent again. A topic is an action, such as "Prune", or ACTION/PART.
func (r *Reporter) Report(ctx context.Context, topic string, notices ...Notice) {
	// Notices that differ only in their message share an Event.
	var events []Notice
	messages := map[Notice][]string{}
	for _, n := range r.replace(topic, notices) {
		r.log.Info(n.message, "type", n.eventType, "reason", n.reason, "kind", n.about.Kind, "name", n.about.Name)
		event := Notice{about: n.about, eventType: n.eventType, reason: n.reason}
		if messages[event] == nil {
			events = append(events, event)
		}
		messages[event] = append(messages[event], n.message)
	}
	// An Event is best effort, and an outage must not cost a timeout for each.
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	action, _, _ := strings.Cut(topic, "/")
	for _, event := range events {
		// client-go's recorder would drop an Event that differs from an earlier one only in its note.
		_, err := r.events.Create(ctx, &eventsv1.Event{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "crdset-"}, EventTime: metav1.NowMicro(),
			ReportingController: "crdset.io/ctrlinstall", ReportingInstance: r.instance,
			Regarding: event.about, Type: event.eventType, Action: action, Reason: event.reason,
			Note: Truncate(strings.Join(messages[event], "\n"), maxNoteBytes),
		}, metav1.CreateOptions{})
		if err != nil {
			r.log.V(1).Info("Cannot write Events", "reason", err.Error())
			return
		}
	}
}

func (r *Reporter) replace(topic string, notices []Notice) (fresh []Notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier, now := r.current[topic], map[Notice]bool{}
	for _, n := range notices {
		key := n
		key.about.UID = "" // it is not known at every report
		if !earlier[key] && !now[key] {
			fresh = append(fresh, n)
		}
		now[key] = true
	}
	r.current[topic] = now
	return fresh
}

// Truncate cuts text to a number of bytes, between characters.
func Truncate(text string, maxBytes int) string {
	const ellipsis = "…"
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes-len(ellipsis)], "") + ellipsis
}
