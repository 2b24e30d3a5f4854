package trimtab

// Review is a request to store the reconciled object, as admission sees it. The plan's violations refuse it or
// warn, and the plan's changes to that object become the patch.
type Review struct {
	Request AdmissionRequest `json:"request"`
	// OldObject is the stored object, or nil for a create.
	OldObject *Object `json:"oldObject"`
}

// AdmissionRequest is Kubernetes' own without its objects, as `request` is in a ValidatingAdmissionPolicy.
type AdmissionRequest struct {
	// Operation is `CREATE` or `UPDATE`.
	Operation   string               `json:"operation"`
	UserInfo    UserInfo             `json:"userInfo"`
	Kind        GroupVersionKind     `json:"kind"`
	Resource    GroupVersionResource `json:"resource"`
	SubResource string               `json:"subResource"`
	Name        string               `json:"name"`
	Namespace   string               `json:"namespace"`
	DryRun      bool                 `json:"dryRun"`
	Options     Map                  `json:"options"`
}

// UserInfo says who sent a request.
type UserInfo struct {
	Username string              `json:"username"`
	UID      string              `json:"uid"`
	Groups   []string            `json:"groups"`
	Extra    map[string][]string `json:"extra"`
}

// GroupVersionKind is the kind of a request's object. The core group is empty.
type GroupVersionKind struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

// GroupVersionResource is the resource that a request is sent to.
type GroupVersionResource struct {
	Group    string `json:"group"`
	Version  string `json:"version"`
	Resource string `json:"resource"`
}

// Operation is `CREATE` or `UPDATE`.
func (review Review) Operation() string { return review.Request.Operation }

// Username is that of the user who sent the request.
func (review Review) Username() string { return review.Request.UserInfo.Username }

// Groups are those of the user who sent the request.
func (review Review) Groups() []string { return review.Request.UserInfo.Groups }

// IsDryRun says that the server will store nothing.
func (review Review) IsDryRun() bool { return review.Request.DryRun }

// Purpose says which part of a plan the host will use. A module may ignore it, since it only saves work.
type Purpose string

// The purposes. An ordinary decision has the empty one.
const (
	// ToJudge uses only the violations.
	ToJudge Purpose = "judge"
	// ToMutate uses only the changes to the reconciled object.
	ToMutate Purpose = "mutate"
)
