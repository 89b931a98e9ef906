package absent

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
)

const (
	// rememberedPositions is far more than the informers of one kind, each of which needs its last.
	rememberedPositions = 2048
	// Beyond this many views, a read counts as one of the whole kind.
	rememberedViews = 512
	// A list that is longer than this has objects.
	longestEmptyList = 4096
	// A watch that follows a list begins within this time.
	keepListFor = 10 * time.Second
)

// view is the part of a kind's objects that a list or a watch asks for.
type view struct {
	version, namespace, labels, fields string
	metadataOnly                       bool
}

// position is where a list, a page or a watch ended: a resourceVersion or a continue token.
type position struct {
	view
	token string
}

// ledger counts the objects of a kind that clients have been sent. Its zero value is ready.
type ledger struct {
	// drains counts the times that the last objects were seen to go. A read that began before one is out of date.
	drains atomic.Int64

	mu        sync.Mutex
	positions *lru.Cache    // the number of objects that a client has at each
	occupied  map[view]bool // those last seen with objects, and whether a watch will bring their deletes
	uncounted func()        // counts the last list that was put off, or is nil
	forget    *time.Timer   // of uncounted
}

func (l *ledger) hasObjects() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.occupied) > 0
}

// clear is for a kind whose CRD is known to be gone. The clients still have what they had.
func (l *ledger) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.occupied)
	l.drains.Add(1)
}

func (l *ledger) objectsAt(p position) (objects int, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.uncounted != nil {
		l.uncounted()
		l.uncounted = nil
	}
	return l.lookUp(p)
}

func (l *ledger) lookUp(p position) (objects int, known bool) {
	if l.positions == nil {
		return 0, false
	}
	value, _ := l.positions.Get(p)
	objects, known = value.(int)
	return objects, known
}

func (l *ledger) endedAt(p position, objects int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record(p, objects)
}

func (l *ledger) record(p position, objects int) {
	if l.positions == nil {
		l.positions = lru.New(rememberedPositions)
	}
	l.positions.Add(p, objects)
}

// sawObject is for a get, which began when drains had that value.
func (l *ledger) sawObject(namespace string, drains int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.glimpse(view{namespace: namespace}, drains)
}

func (l *ledger) glimpse(v view, drains int64) {
	if len(l.occupied) >= rememberedViews {
		v = view{}
	}
	if drains == l.drains.Load() {
		l.occupy(v, l.occupied[v])
	}
}

func (l *ledger) occupy(v view, watched bool) {
	if l.occupied == nil {
		l.occupied = map[view]bool{}
	}
	l.occupied[v] = watched
}

// sawList notes a page of a list. An informer's is counted while its client decodes it, and whoever
// asks next waits for that. A plain list is rarely watched from, so it is counted only if it is.
func (l *ledger) sawList(v view, query url.Values, body []byte, drains int64) {
	l.mu.Lock()
	if len(body) > longestEmptyList && !query.Has("resourceVersion") && !query.Has("limit") {
		defer l.mu.Unlock()
		l.glimpse(v, drains)
		l.uncounted = func() { l.count(v, "", body) }
		if l.forget == nil {
			l.forget = time.AfterFunc(keepListFor, func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				l.uncounted = nil
			})
		}
		l.forget.Reset(keepListFor)
		return
	}
	go func() {
		defer l.mu.Unlock()
		switch objects, whole := l.count(v, query.Get("continue"), body); {
		case objects > 0:
			l.glimpse(v, drains)
		case whole:
			l.emptied(v)
		}
	}()
}

// count records the position after a page. It returns the objects so far, and whether those are all.
func (l *ledger) count(v view, continued string, body []byte) (objects int, whole bool) {
	var page struct {
		Metadata metav1.ListMeta
		Items    []struct{}
	}
	if json.Unmarshal(body, &page) != nil {
		return 0, false
	}
	known := true
	if continued != "" {
		objects, known = l.lookUp(position{v, continued})
	}
	objects += len(page.Items)
	if token := cmp.Or(page.Metadata.Continue, page.Metadata.ResourceVersion); known && token != "" {
		l.record(position{v, token}, objects)
	}
	return objects, known && page.Metadata.Continue == ""
}

// watching is told whether the client of a watch has objects.
func (l *ledger) watching(v view, hasObjects bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if hasObjects {
		l.occupy(v, true)
	} else {
		l.emptied(v)
	}
}

// emptied also forgets what single reads saw in the view's namespaces, if it has no selector or a
// watch has seen its last object go. Nothing else would ever tell of those objects.
func (l *ledger) emptied(v view) {
	if l.occupied[v] || v.labels == "" && v.fields == "" {
		maps.DeleteFunc(l.occupied, func(other view, watched bool) bool {
			return !watched && (v.namespace == "" || v.namespace == other.namespace)
		})
		l.drains.Add(1)
	}
	delete(l.occupied, v)
}

// abandoned is for a watch that its client has stopped, and that may never bring its deletes.
func (l *ledger) abandoned(v view) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.occupied[v] {
		l.occupied[v] = false
	}
}
