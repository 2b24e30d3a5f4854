package trimtabtest

import (
	"cmp"
	"encoding/json"
	"strings"

	"trimtab.dev/sdk/trimtab"
)

// Review makes a decision an admission review of [Given.Object]. Reads find that object, and not the old one.
// If it has only `generateName: a-`, it gets the name `a-xxxxx`, and the request has no name.
type Review struct {
	// OldObject makes it an update. Without one it is a create.
	OldObject any
	// Username is by default `test-user`.
	Username string
	// Groups are by default `system:authenticated` alone.
	Groups []string
	// Request gives the rest, such as DryRun. Its operation, kind, name and namespace come from the objects.
	Request trimtab.AdmissionRequest
}

// review gives the incoming object as the host shows it, and its review.
func (host *host) review(given Review, incoming any) (trimtab.Object, *trimtab.Review) {
	var head struct {
		Metadata struct{ Name, GenerateName string }
	}
	host.decode(incoming, &head)
	if head.Metadata.Name == "" {
		incoming = host.withName(incoming, head.Metadata.GenerateName+"xxxxx")
	}
	object := host.add(incoming)

	review := &trimtab.Review{Request: given.Request}
	request := &review.Request
	request.Operation = "CREATE"
	if given.OldObject != nil {
		old := host.read(given.OldObject)
		review.OldObject = &old
		request.Operation = "UPDATE"
	}
	request.Kind = kindOf(object)
	request.Name = head.Metadata.Name
	request.Namespace = object.Namespace

	user := &request.UserInfo
	user.Username = cmp.Or(given.Username, user.Username, "test-user")
	if given.Groups != nil {
		user.Groups = given.Groups
	} else if user.Groups == nil {
		user.Groups = []string{"system:authenticated"}
	}
	return object, review
}

// withName leaves the other fields as text, so that no large number is rounded.
func (host *host) withName(value any, name string) any {
	var object, metadata map[string]json.RawMessage
	host.decode(value, &object)
	host.decode(object["metadata"], &metadata)
	if metadata == nil {
		host.t.Fatalf("a given object needs metadata: %s", JSON(host.t, object))
	}
	metadata["name"] = []byte(JSON(host.t, name))
	object["metadata"] = []byte(JSON(host.t, metadata))
	return object
}

func kindOf(object trimtab.Object) trimtab.GroupVersionKind {
	group, version, hasGroup := strings.Cut(object.APIVersion, "/")
	if !hasGroup {
		group, version = "", object.APIVersion
	}
	return trimtab.GroupVersionKind{Group: group, Version: version, Kind: object.Kind.Kind}
}
