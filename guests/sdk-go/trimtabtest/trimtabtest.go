// Package trimtabtest makes one decision of a module natively, on given objects.
//
// It carries out no action, and does not hold reads to the manifest. A scenario does both.
package trimtabtest

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"trimtab.dev/sdk/trimtab"
)

// Given is what a decision sees. Each object is a value with JSON tags, or JSON text.
type Given struct {
	// Object is the one to decide about.
	Object any
	// Others are those that reads can find.
	Others []any
	// Children are the object's children, which reads can find too.
	Children []any
	// Standing is by default Deleting for an object that is being deleted, and otherwise Active.
	Standing trimtab.Standing
	Now      time.Time
	Refusal  string
	// Observations are the results of probes, by target. Any other is `unavailable`.
	Observations map[string]trimtab.Observation
	// Changes answers Context.Changes. By default each write changes the whole object.
	Changes func(trimtab.Action) []string
	// Review makes the decision an admission review.
	Review  *Review
	Purpose trimtab.Purpose
}

// Decide calls Describe and then Reconcile. It ends the test if the config is refused.
func Decide[C any](t testing.TB, module trimtab.Module[C], config C, given Given) (trimtab.Plan, error) {
	t.Helper()
	if _, err := module.Describe(config); err != nil {
		t.Fatalf("the config is refused: %v", err)
	}

	host := &host{t: t, given: given}
	cx := &trimtab.Context{
		Standing: given.Standing,
		Module:   module.Name,
		Now:      given.Now,
		Refusal:  given.Refusal,
		Purpose:  given.Purpose,
		Host:     host,
	}
	if given.Review == nil {
		cx.Object = host.add(given.Object)
	} else {
		cx.Object, cx.Review = host.review(*given.Review, given.Object)
	}
	cx.Unmutated = cx.Object
	if cx.Standing == "" && cx.Object.IsDeleting {
		cx.Standing = trimtab.Deleting
	} else if cx.Standing == "" {
		cx.Standing = trimtab.Active
	}
	for _, other := range given.Others {
		host.add(other)
	}
	for _, child := range given.Children {
		cx.ChildRefs = append(cx.ChildRefs, host.add(child).Ref)
	}
	return module.Reconcile(cx, config)
}

// JSON gives the text of a value, such as an action's body. The keys of a map are sorted.
func JSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

type host struct {
	t       testing.TB
	given   Given
	objects []trimtab.Object
}

func (host *host) decode(value, into any) {
	text, isText := value.(string)
	if !isText {
		text = JSON(host.t, value)
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		host.t.Fatal(err)
	}
}

func (host *host) read(value any) trimtab.Object {
	var object trimtab.Object
	host.decode(value, &object)
	if object.APIVersion == "" || object.Kind.Kind == "" || object.Name == "" {
		host.t.Fatalf("a given object needs an apiVersion, a kind and a name: %s", JSON(host.t, object))
	}
	return object
}

func (host *host) add(value any) trimtab.Object {
	object := host.read(value)
	host.objects = append(host.objects, object)
	return object
}

func (host *host) Get(target trimtab.Ref) []byte {
	for _, object := range host.objects {
		if object.Kind == target.Kind && object.Name == target.Name && isIn(object, target.Namespace) {
			return []byte(JSON(host.t, object))
		}
	}
	return []byte("null")
}

func (host *host) List(query trimtab.Query) []byte {
	found := []trimtab.Object{}
	for _, object := range host.objects {
		if object.Kind != query.Kind || query.Namespace != "" && !isIn(object, query.Namespace) {
			continue
		}
		if host.matches(query.Selector, object.Labels) && (query.OwnerUID == "" || isOwnedBy(object, query.OwnerUID)) {
			found = append(found, object)
		}
	}
	slices.SortFunc(found, func(a, b trimtab.Object) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return []byte(JSON(host.t, found))
}

// isIn takes an object with no namespace for a cluster-scoped one.
func isIn(object trimtab.Object, namespace string) bool {
	return object.Namespace == "" || object.Namespace == namespace
}

func isOwnedBy(object trimtab.Object, uid string) bool {
	type reference struct{ UID string }
	var head struct {
		Metadata struct{ OwnerReferences []reference }
	}
	return object.Decode(&head) == nil && slices.Contains(head.Metadata.OwnerReferences, reference{uid})
}

func (host *host) Changes(action trimtab.Action) []byte {
	if host.given.Changes == nil {
		return []byte(`[""]`)
	}
	return []byte(JSON(host.t, host.given.Changes(action)))
}

func (host *host) Log(level, message string) {
	host.t.Logf("%s: %s", level, message)
}

func (host *host) Probe(probe trimtab.Probe) trimtab.Observation {
	if observation, isGiven := host.given.Observations[probe.Target]; isGiven {
		return observation
	}
	return trimtab.Observation{State: "unavailable"}
}
