package trimtab

import "time"

// Plan is the result of one decision. Its actions run in order, and stop at the first failure.
type Plan struct {
	// Reason is one line that says why, also when there is nothing to do.
	Reason  string   `json:"reason,omitempty"`
	Actions []Action `json:"actions,omitempty"`
	// Wanted is carried out after the actions.
	Wanted     *Wanted     `json:"wanted,omitempty"`
	Violations []Violation `json:"violations,omitempty"`
	RequeueMs  int64       `json:"requeueMs,omitempty"`
}

// ActionID is an action's place in its plan, for a binding.
type ActionID int

// Violation is a rule that the reconciled object breaks. The manifest must say that it reports any.
type Violation struct {
	Rule     string   `json:"rule"`
	Message  string   `json:"message"`
	Severity Severity `json:"severity,omitempty"`
	// Warn says that it never refuses a request, and never fails `trimtab plan`.
	Warn bool `json:"warn,omitempty"`
}

// Severity says how much a violation matters.
type Severity string

// The severities, from the least.
const (
	SeverityInfo     Severity = "info"
	SeverityLow      Severity = "low"
	SeverityMedium   Severity = "medium"
	SeverityHigh     Severity = "high"
	SeverityCritical Severity = "critical"
)

// NewPlan gives a plan with these actions.
func NewPlan(reason string, actions ...Action) Plan {
	return Plan{Reason: reason, Actions: actions}
}

// Add appends an action, and gives its place.
func (plan *Plan) Add(action Action) ActionID {
	plan.Actions = append(plan.Actions, action)
	return ActionID(len(plan.Actions) - 1)
}

// Violates reports that the object breaks a rule. That stops no action.
func (plan *Plan) Violates(rule, message string) {
	plan.Report(Violation{Rule: rule, Message: message})
}

// Report is [Plan.Violates] for a violation that has a severity, or only warns.
func (plan *Plan) Report(violation Violation) {
	plan.Violations = append(plan.Violations, violation)
}

// RequeueAfter asks for another decision. A change to what the module read needs no such request.
func (plan *Plan) RequeueAfter(delay time.Duration) {
	plan.RequeueMs = max(delay.Milliseconds(), 1)
}

// Wanted is the children and the status that an owner wants. The host creates, updates and prunes
// the children. It writes the status once they need no write.
type Wanted struct {
	// Children are whole manifests, or actions from [Child] with their options. A manifest with no namespace goes
	// into its owner's.
	Children []any `json:"children,omitempty"`
	// Status replaces every field but the conditions and `observedGeneration`.
	Status     any         `json:"status,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	// ReportReady has the host keep the condition Ready, from the children's readiness and the server's refusals.
	ReportReady bool `json:"reportReady,omitempty"`
}

// Plan gives the plan that leads there.
func (wanted Wanted) Plan() Plan {
	return Plan{Wanted: &wanted}
}
