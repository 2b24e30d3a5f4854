package trimtab

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Context is one decision's input, and its window on the cluster.
//
// The host decides again whenever an answer changes, so a module declares no watches. A read outside the
// manifest ends the decision.
type Context struct {
	// Object is the one to decide about.
	Object Object
	// Unmutated is that object as it would be without the module's mutations. Work their values out from it.
	Unmutated Object
	Standing  Standing
	// Module is the name that the module writes under.
	Module string
	Now    time.Time
	// Refusal says what failed in the object's previous plan, if a condition should report that.
	Refusal string
	// Clusters are the others that the module may name, each with the namespace that it is kept to, if any.
	Clusters map[string]string
	// ChildRefs are the object's children that this module keeps, and that are not being deleted.
	ChildRefs []Ref
	// AbsentKinds are the manifest's optional kinds that the server lacks.
	AbsentKinds []Kind
	// Review is nil except at admission. There an object with only `generateName: a-` has the name `a-xxxxx`.
	Review  *Review
	Purpose Purpose
	// Host answers the reads. Only a test sets it.
	Host Host
}

// Standing says why an object is reconciled. Without the module's finalizer it is always Active.
type Standing string

// The standings.
const (
	Active     Standing = "active"
	Deleting   Standing = "deleting"
	Unselected Standing = "unselected"
)

// Host is what is behind a [Context]. It answers in JSON.
type Host interface {
	Get(target Ref) []byte
	List(query Query) []byte
	Changes(action Action) []byte
	Log(level, message string)
}

// Query is a set of objects of one kind. Each other field narrows it, unless that is empty.
type Query struct {
	Kind
	Namespace string `json:"namespace,omitempty"`
	// Selector is a label selector, such as `app=web,tier in (a,b)`.
	Selector string `json:"selector,omitempty"`
	// OwnerUID is one that an owner reference must have.
	OwnerUID string `json:"ownerUid,omitempty"`
}

// Serves says whether the server has a kind that the manifest marks as optional.
func (cx *Context) Serves(kind Kind) bool {
	return !slices.Contains(cx.AbsentKinds, kind)
}

// Get gives one object, and whether it exists.
func (cx *Context) Get(target Ref) (Object, bool) {
	object := unmarshal[*Object](cx.Host.Get(target))
	if object == nil {
		return Object{}, false
	}
	object.Cluster = target.Cluster
	return *object, true
}

// List gives the matching objects, sorted by namespace and name.
func (cx *Context) List(query Query) []Object {
	objects := unmarshal[[]Object](cx.Host.List(query))
	for index := range objects {
		objects[index].Cluster = query.Cluster
	}
	return objects
}

// Get gives one object as a T, or nil if it does not exist.
func Get[T any](cx *Context, target Ref) (*T, error) {
	var object *T
	if err := json.Unmarshal(cx.Host.Get(target), &object); err != nil {
		return nil, fmt.Errorf("%s %s: %w", target.Kind.Kind, target.Name, err)
	}
	return object, nil
}

// List gives the matching objects, each as a T.
func List[T any](cx *Context, query Query) ([]T, error) {
	var objects []T
	if err := json.Unmarshal(cx.Host.List(query), &objects); err != nil {
		return nil, fmt.Errorf("a list of %s: %w", query.Kind.Kind, err)
	}
	return objects, nil
}

// Children gives the objects of [Context.ChildRefs].
func (cx *Context) Children() []Object {
	var children []Object
	for _, ref := range cx.ChildRefs {
		if child, exists := cx.Get(ref); exists {
			children = append(children, child)
		}
	}
	return children
}

// Changes gives the JSON pointers of the fields that a write would change. "" stands for the whole object.
func (cx *Context) Changes(action Action) []string {
	return unmarshal[[]string](cx.Host.Changes(action))
}

// Debug logs something routine, such as waiting.
func (cx *Context) Debug(message string) { cx.Host.Log("debug", message) }

// Info logs a change.
func (cx *Context) Info(message string) { cx.Host.Log("info", message) }

// Warn logs something that a person may have to look at.
func (cx *Context) Warn(message string) { cx.Host.Log("warn", message) }

// Error logs something that a person has to look at.
func (cx *Context) Error(message string) { cx.Host.Log("error", message) }

// Probe asks whether something outside the cluster is reachable.
type Probe struct {
	// Target is an `http://`, `https://` or `tcp://` address.
	Target string `json:"target"`
	// CA holds PEM certificates to trust in place of the system's.
	CA string `json:"ca,omitempty"`
	// IntervalMs is the pause between two tries. The default is 30 seconds.
	IntervalMs int64 `json:"intervalMs,omitempty"`
	// TimeoutMs is how long one try may take. The default is 5 seconds.
	TimeoutMs int64 `json:"timeoutMs,omitempty"`
}

// Observation is the latest result of a [Probe].
type Observation struct {
	// State is `pending`, `unavailable`, `connected`, `replied` or `failed`.
	State string
	// Status, Body and Truncated are those of a reply.
	Status    int
	Body      string
	Truncated bool
	// Cause is that of a failure.
	Cause string
}

// Probe gives the latest result, and never waits. A module that calls it is in the `live` world.
func (cx *Context) Probe(probe Probe) Observation {
	return observe(cx.Host, probe)
}
