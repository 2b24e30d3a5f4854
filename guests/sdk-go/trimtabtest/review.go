package trimtabtest

import (
	"cmp"
	"strings"

	"trimtab.dev/sdk/trimtab"
)

// Review makes a decision an admission review of [Given.Object]. Reads find the old object in its place.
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

func (host *host) review(given Review, object trimtab.Object) *trimtab.Review {
	review := &trimtab.Review{Request: given.Request}
	request := &review.Request
	request.Operation = "CREATE"
	if given.OldObject != nil {
		old := host.add(given.OldObject)
		review.OldObject = &old
		request.Operation = "UPDATE"
	}
	request.Kind = kindOf(object)
	request.Name = object.Name
	request.Namespace = object.Namespace

	user := &request.UserInfo
	user.Username = cmp.Or(given.Username, user.Username, "test-user")
	if given.Groups != nil {
		user.Groups = given.Groups
	} else if user.Groups == nil {
		user.Groups = []string{"system:authenticated"}
	}
	return review
}

func kindOf(object trimtab.Object) trimtab.GroupVersionKind {
	group, version, hasGroup := strings.Cut(object.APIVersion, "/")
	if !hasGroup {
		group, version = "", object.APIVersion
	}
	return trimtab.GroupVersionKind{Group: group, Version: version, Kind: object.Kind.Kind}
}
