package trimtab

import (
	"encoding/json"
	"fmt"
)

// Map is a JSON object, for a body that has no type.
type Map = map[string]any

// Kind is a kind of object in one cluster.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Cluster is one that the ReconcileModule names. Empty is the host's own.
	Cluster string `json:"cluster,omitempty"`
}

// KindOf gives a kind in the host's own cluster, as in KindOf("apps/v1", "Deployment").
func KindOf(apiVersion, kind string) Kind {
	return Kind{APIVersion: apiVersion, Kind: kind}
}

// Named refers to one object of the kind. The namespace is ignored for a cluster-scoped kind.
func (kind Kind) Named(namespace, name string) Ref {
	return Ref{Kind: kind, Namespace: namespace, Name: name}
}

// Ref refers to one object.
type Ref struct {
	Kind
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Target is a [Ref], or an [Object], which stands for its own.
type Target interface {
	target() Ref
}

func (ref Ref) target() Ref {
	return ref
}

// Object is an object as it was read. Its metadata is at hand, and [Object.Decode] gives the rest.
type Object struct {
	Ref
	UID             string
	ResourceVersion string
	Generation      int64
	Labels          map[string]string
	Annotations     map[string]string
	Finalizers      []string
	IsDeleting      bool
	text            []byte
}

// UnmarshalJSON reads an object's metadata, and keeps its text.
func (object *Object) UnmarshalJSON(text []byte) error {
	var head struct {
		APIVersion, Kind string
		Metadata         struct {
			Name, Namespace, UID, ResourceVersion, DeletionTimestamp string
			Generation                                               int64
			Labels, Annotations                                      map[string]string
			Finalizers                                               []string
		}
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return err
	}
	meta := head.Metadata
	*object = Object{
		Ref:             KindOf(head.APIVersion, head.Kind).Named(meta.Namespace, meta.Name),
		UID:             meta.UID,
		ResourceVersion: meta.ResourceVersion,
		Generation:      meta.Generation,
		Labels:          meta.Labels,
		Annotations:     meta.Annotations,
		Finalizers:      meta.Finalizers,
		IsDeleting:      meta.DeletionTimestamp != "",
		text:            append([]byte(nil), text...),
	}
	return nil
}

// MarshalJSON gives the object as it was read.
func (object Object) MarshalJSON() ([]byte, error) {
	return object.text, nil
}

// Decode reads the whole object into a value with JSON tags.
func (object Object) Decode(into any) error {
	if err := json.Unmarshal(object.text, into); err != nil {
		return fmt.Errorf("%s %s: %w", object.Kind.Kind, object.Name, err)
	}
	return nil
}
