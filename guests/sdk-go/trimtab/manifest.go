package trimtab

// Manifest is everything that a module touches. The host watches these kinds, and refuses anything else.
type Manifest struct {
	// Reconciles are the objects that Reconcile is called for.
	Reconciles []Access `json:"reconciles,omitempty"`
	// Uses are the other objects that the module reads or writes.
	Uses     []Access  `json:"uses,omitempty"`
	Children *Children `json:"children,omitempty"`
	// ResyncSeconds has each object decided again after this long, even if nothing changed.
	ResyncSeconds uint32 `json:"resyncSeconds,omitempty"`
	// Finalizer is the one that [AddFinalizer] adds. An object that has it is still reconciled while it is
	// being deleted or has left the selector.
	Finalizer string `json:"finalizer,omitempty"`
	// Defines are the kinds whose CRDs the module may install, so that it starts without them.
	Defines []Kind `json:"defines,omitempty"`
	// Optional are the kinds that the server may lack. [Context.Serves] tells whether it has one.
	Optional []Kind `json:"optional,omitempty"`
	// ReportsReady says that the condition Ready is the module's, so the host sets it to False while a decision fails.
	ReportsReady bool `json:"reportsReady,omitempty"`
	// CRDs are the CustomResourceDefinitions that the module carries.
	CRDs              []any   `json:"crds,omitempty"`
	ReportsViolations bool    `json:"reportsViolations,omitempty"`
	History           History `json:"history,omitzero"`
	// Mutates says that the module uses [Mutate]. It needs [MayPatch] on the objects that it reconciles, and must
	// not also apply to them.
	Mutates bool `json:"mutates,omitempty"`
}

// History tells `trimtab check` what is meant to depend on the past.
type History struct {
	// Kinds are those whose objects may differ from a new owner's. The reconciled kind stands for its status.
	Kinds []Kind `json:"kinds,omitempty"`
	// Fields are JSON pointers into the owner, for some values of which the module leaves things as they are.
	Fields []string `json:"fields,omitempty"`
	// Outlive are the kinds whose objects stay once they are no longer wanted, or their owner goes.
	Outlive []Kind `json:"outlive,omitempty"`
}

// Access is some objects, which the module may read, and the writes that it may make to them.
type Access struct {
	Kind
	Verbs []Verb `json:"verbs,omitempty"`
	// Namespaces, Names and Selector each narrow the objects, unless they are empty.
	Namespaces []string `json:"namespaces,omitempty"`
	Names      []string `json:"names,omitempty"`
	Selector   string   `json:"selector,omitempty"`
	// Fields, such as `spec.replicas`, are all that the module is shown of this kind beside the metadata.
	Fields []string `json:"fields,omitzero"`
	// PodTemplates, for Pods in [Manifest.Reconciles], also shows the module each workload's Pod template as a Pod.
	// The host takes only its violations.
	PodTemplates bool `json:"podTemplates,omitempty"`
}

// Verb is a kind of write.
type Verb string

// The writes that an [Access] can allow.
const (
	MayCreate Verb = "create"
	MayApply  Verb = "apply"
	MayPatch  Verb = "patch"
	MayDelete Verb = "delete"
	MayStatus Verb = "status"
)

// To is access to every object of a kind.
func To(kind Kind, verbs ...Verb) Access {
	return Access{Kind: kind, Verbs: verbs}
}

// Children are the objects that the host keeps for each reconciled one.
type Children struct {
	Kinds []Kind `json:"kinds,omitempty"`
	// OtherNamespaces lets a child be outside its owner's namespace.
	OtherNamespaces bool `json:"otherNamespaces,omitempty"`
	// PruneUnselected has an owner that leaves the selector reconciled, so that it can drop its children.
	PruneUnselected bool `json:"pruneUnselected,omitempty"`
}

// Operator is the manifest of a module that keeps children of these kinds for each owner: see [Wanted].
func Operator(owner Kind, children ...Kind) Manifest {
	return Manifest{
		Reconciles: []Access{To(owner, MayPatch, MayStatus)},
		Children:   &Children{Kinds: children},
	}
}
