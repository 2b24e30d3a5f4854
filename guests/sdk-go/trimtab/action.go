package trimtab

import "slices"

// Action is one step of a plan. The host does not send a write that would change nothing, and guards each
// write so that it can neither resurrect an object nor land on a namesake.
//
// Make one with a function such as [Apply]. The fields are for tests to read.
type Action struct {
	Verb string `json:"verb"`
	// Target is nil for an action that can only be about the reconciled object.
	Target        *Ref         `json:"target,omitempty"`
	Body          any          `json:"body,omitempty"`
	IsOnStatus    bool         `json:"onStatus,omitempty"`
	IsForced      bool         `json:"force,omitempty"`
	IsCreateOnly  bool         `json:"createOnly,omitempty"`
	IsRetained    bool         `json:"retain,omitempty"`
	IsIndependent bool         `json:"independent,omitempty"`
	IsPreflighted bool         `json:"preflight,omitempty"`
	IsFinal       bool         `json:"final,omitempty"`
	IsWarning     bool         `json:"warning,omitempty"`
	Propagation   Propagation  `json:"propagation,omitempty"`
	Reason        string       `json:"reason,omitempty"`
	Message       string       `json:"message,omitempty"`
	Keep          []Ref        `json:"keep,omitempty"`
	Conditions    []Condition  `json:"conditions,omitempty"`
	Precondition  Precondition `json:"precondition,omitzero"`
	LeftAlone     []string     `json:"leaveAlone,omitempty"`
	Bindings      []Map        `json:"bindings,omitempty"`
}

// Precondition is what must hold on the server. If it does not, the plan stops and the module decides again.
type Precondition struct {
	UID             string `json:"uid,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	Absent          bool   `json:"absent,omitempty"`
}

// Propagation says what happens to the objects that a deleted one owns.
type Propagation string

// The propagation policies, as Kubernetes names them.
const (
	Background Propagation = "Background"
	Foreground Propagation = "Foreground"
	Orphan     Propagation = "Orphan"
)

// Condition is what a module says about one aspect of an object.
type Condition struct {
	Type string `json:"type"`
	// Status is nil for Unknown.
	Status *bool `json:"status"`
	// Reason is one UpperCamelCase word.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// NewCondition gives a condition that is True or False.
func NewCondition(conditionType string, holds bool, reason, message string) Condition {
	return Condition{Type: conditionType, Status: &holds, Reason: reason, Message: message}
}

func newAction(verb string, target Target, body any) Action {
	ref := target.target()
	return Action{Verb: verb, Target: &ref, Body: body}
}

// Create makes an object that will never be applied, such as a Job. The body needs no name or kind.
func Create(target Target, body any) Action {
	return newAction("create", target, body)
}

// Apply creates the object or brings the body's fields to their values. It removes the fields that the module
// applied before and now leaves out.
func Apply(target Target, body any) Action {
	return newAction("apply", target, body)
}

// Patch sends a JSON merge patch: maps merge, nil removes, and a list is replaced whole.
func Patch(target Target, patch any) Action {
	return newAction("patch", target, patch)
}

// JSONPatch sends a list of `add`, `remove`, `replace` and `test` operations.
func JSONPatch(target Target, operations any) Action {
	return newAction("jsonPatch", target, operations)
}

// Mutate keeps fields on the reconciled object. Maps merge, and lists merge by their schema's keys. It needs
// [Manifest.Mutates].
//
// A plan's mutations are all that is wanted: each field that they no longer name goes back to what it was, unless
// someone has written it since. A plan with none leaves the fields as they are.
func Mutate(fields any) Action {
	return Action{Verb: "mutate", Body: fields}
}

// Delete deletes the object, and afterwards what it owns.
func Delete(target Target) Action {
	return DeleteWith(target, Background)
}

// DeleteWith deletes the object, and treats what it owns as propagation says.
func DeleteWith(target Target, propagation Propagation) Action {
	action := newAction("delete", target, nil)
	action.Propagation = propagation
	return action
}

// Event records an Event. It is dropped from a plan whose writes all change nothing.
func Event(about Target, reason, message string) Action {
	action := newAction("event", about, nil)
	action.Reason = reason
	action.Message = message
	return action
}

// Warning records an Event of the type Warning.
func Warning(about Target, reason, message string) Action {
	action := Event(about, reason, message)
	action.IsWarning = true
	return action
}

// Assert checks on the server that the target is the object that was read, or is missing if it was.
func Assert(target Target) Action {
	return newAction("assert", target, nil)
}

// Child applies a child of the reconciled object. The host marks it, and deletes it with its owner.
func Child(target Target, body any) Action {
	return newAction("child", target, body)
}

// CreateOnlyChild is a [Child] that is made when it is missing, and never changed.
func CreateOnlyChild(target Target, body any) Action {
	action := Child(target, body)
	action.IsCreateOnly = true
	return action
}

// PruneChildren deletes each child that is neither in keep nor written by this plan.
func PruneChildren(keep ...Ref) Action {
	return Action{Verb: "pruneChildren", Keep: keep}
}

// SetStatus merges fields, which may be nil, into the reconciled object's status. It also sets the conditions
// and `observedGeneration`. Put it last, so that it never claims work that failed.
func SetStatus(fields any, conditions ...Condition) Action {
	return Action{Verb: "setStatus", Body: fields, Conditions: conditions}
}

// AddFinalizer adds the manifest's finalizer. Put it before the work that the finalizer will undo.
func AddFinalizer() Action {
	return Action{Verb: "addFinalizer"}
}

// RemoveFinalizer removes the manifest's finalizer. Put it after the clean-up, so that it stays if that fails.
func RemoveFinalizer() Action {
	return Action{Verb: "removeFinalizer"}
}

// OnStatus sends an apply or a patch to the status subresource. The body still starts with `status`.
func (action Action) OnStatus() Action {
	action.IsOnStatus = true
	return action
}

// Force lets an apply take fields from other managers.
func (action Action) Force() Action {
	action.IsForced = true
	return action
}

// LeaveAlone has an apply set the fields at these JSON pointers only when it creates the target.
func (action Action) LeaveAlone(pointers ...string) Action {
	action.LeftAlone = slices.Concat(action.LeftAlone, pointers)
	return action
}

// IfUnchanged fails if the target has changed since it was read as object.
func (action Action) IfUnchanged(object Object) Action {
	action.Precondition = Precondition{UID: object.UID, ResourceVersion: object.ResourceVersion}
	return action
}

// IfAbsent fails if the target exists.
func (action Action) IfAbsent() Action {
	action.Precondition = Precondition{Absent: true}
	return action
}

// Independent gives the action its try even if an adjacent independent one fails.
func (action Action) Independent() Action {
	action.IsIndependent = true
	return action
}

// Retain has a [Child] stay when it is no longer wanted, and when its owner goes.
func (action Action) Retain() Action {
	action.IsRetained = true
	return action
}

// Preflight has adjacent such writes tried by dry run first. If the server refuses one, none is sent.
func (action Action) Preflight() Action {
	action.IsPreflighted = true
	return action
}

// FinalWrite saves the decision that follows this write, if its result is what the host foresaw. It must be the
// plan's only write to an object that exists.
func (action Action) FinalWrite() Action {
	action.IsFinal = true
	return action
}

// BindGeneration has the host put the generation that results from an earlier action at a JSON pointer in the body.
func (action Action) BindGeneration(of ActionID, pointer string) Action {
	return action.bind("generation", Map{"of": of, "pointer": pointer})
}

// BindUID has the host put the uid that results from an earlier action at a JSON pointer in the body.
func (action Action) BindUID(of ActionID, pointer string) Action {
	return action.bind("uid", Map{"of": of, "pointer": pointer})
}

// BindRandom has the host put random characters at a key of a Secret's data. The action must create the Secret,
// or be [Action.IfUnchanged]. It takes the place of crypto/rand, which fails in a module.
func (action Action) BindRandom(key string, length int, alphabet string) Action {
	return action.bind("random", Map{"key": key, "length": length, "alphabet": alphabet})
}

func (action Action) bind(source string, binding Map) Action {
	action.Bindings = append(slices.Clip(action.Bindings), Map{source: binding})
	return action
}
