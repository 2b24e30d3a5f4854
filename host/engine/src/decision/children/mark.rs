//! Decides whether the object under a child's name may be written, and marks it (rule 9).
//!
//! Every child of every module passes through here, so this is where a namesake is spared.

use serde_json::{Value, json};
use trimtab_conventions::children::{self, Bond, Claim, NOT_MADE_HERE};
use trimtab_conventions::marks::{CHILD_LABEL, DEPTH_ANNOTATION, module_label};
use trimtab_conventions::object::{annotation, owner_references};
use trimtab_conventions::planner::BEING_DELETED;
use trimtab_model::write::{self, FieldPath, Inheritance, MODULE_MANAGER_PREFIX, field_path};
use trimtab_model::{Guard, Key, Object, Verb};

use super::{Owner, jobs, metadata_of, outdated_marks};
use crate::decision::inventory::Entry;
use crate::decision::view::View;
use crate::decision::{random, validate};
use crate::manifest::Permission;
use crate::plan::{Action, Operation, Role};

/// A child has at most this many owners above it. Only modules that feed on their own children need more.
const MAX_DEPTH: u32 = 5;

/// What has become of a child's action.
pub(in crate::decision) enum Marked {
    /// It writes a child with this bond.
    Child(Bond),
    /// It fails for this cause, which goes after the child's name.
    Blocked(String),
    /// It makes no child: its target only has to exist, or its owner is being deleted.
    Nothing,
    /// It is for a Job that has run, and must not be sent. This stands in for the Job.
    Finished(Value),
}

/// An existing object that is about to become a child.
struct Takeover {
    /// Whose it was.
    from: String,
    /// The field manager of the module whose child it was.
    predecessor: Option<String>,
    adopts: bool,
}

impl Takeover {
    fn new(from: String) -> Self {
        Self {
            from,
            predecessor: None,
            adopts: false,
        }
    }
}

/// Turns a child's apply into the write that it needs, or blocks it.
pub(super) fn child(owner: &Owner, action: &mut Action, view: &mut View) -> Result<Marked, String> {
    check(owner, action, view)?;
    view.child_notes
        .is_named
        .insert(action.target.clone(), true);
    let marked = mark(owner, action, view)?;
    if let Marked::Blocked(why) = &marked {
        action.blocked = Some(format!("it {why}"));
    }
    Ok(marked)
}

fn check(owner: &Owner, action: &Action, view: &View) -> Result<(), String> {
    if !owner.settings.kinds.contains(&action.target.kind) {
        return Err("its kind is not among the manifest's children".into());
    }
    if owner.is_remote(&action.target) && !owner.may_have_remote_children(view) {
        return Err(
            "it is outside its owner's namespace, and the manifest does not say \
            `otherNamespaces` of its children"
                .into(),
        );
    }
    match action.operation {
        Operation::Write {
            verb: Verb::Apply { .. },
            status: false,
        } => Ok(()),
        _ => Err("a child is written by an apply".into()),
    }
}

fn mark(owner: &Owner, action: &mut Action, view: &mut View) -> Result<Marked, String> {
    let Role::Child {
        create_only,
        retain,
    } = action.role
    else {
        return Ok(Marked::Nothing);
    };
    if Entry::of(&action.target) == Entry::of(owner.object.key()) {
        return Ok(Marked::Blocked("is its own owner".into()));
    }
    let existing = view.read(&action.target);
    if let Some(job) = jobs::finished(owner, action, existing.as_ref(), view)? {
        return Ok(Marked::Finished(job));
    }

    let metadata = existing.as_ref().map(metadata_of);
    let mut takeover = None;
    if let (Some(existing), Some(metadata)) = (&existing, &metadata) {
        match admit(owner, existing, metadata, create_only, view) {
            Err(_) if create_only && !existing.is_deleting() => {
                replace_with_empty_patch(action, existing);
                return Ok(Marked::Nothing);
            }
            Err(why) => return Ok(Marked::Blocked(why)),
            Ok(_) if existing.is_deleting() => return Ok(Marked::Blocked(BEING_DELETED.into())),
            Ok(found) => takeover = found,
        }
    } else if depth(owner) > MAX_DEPTH {
        return Ok(Marked::Blocked(format!(
            "would have more than {MAX_DEPTH} owners above it, \
             as when a module makes children for its own children"
        )));
    }
    if owner.object.is_deleting() {
        action.blocked = Some("its owner is being deleted".into());
        return Ok(Marked::Nothing);
    }

    let template = jobs::template_of(action);
    let is_adopted = takeover.as_ref().is_some_and(|takeover| takeover.adopts)
        || metadata.as_ref().is_some_and(children::is_adopted);
    let is_remote = owner.is_remote(&action.target);
    let retain = retain || holds_retained_child(owner, &action.target, view);
    let bond = Bond::of(body_of(action), is_remote, retain, is_adopted);
    owner
        .parent()
        .mark(body_of(action), bond, metadata.as_ref())?;
    keep_depth(owner, body_of(action), metadata.as_ref());
    if let Operation::Write { verb, .. } = &mut action.operation {
        random::keep_mark(verb, existing.as_ref());
    }
    jobs::prepare(action, metadata.as_ref());

    if let (Some(existing), Some(metadata)) = (&existing, &metadata) {
        let marks = owner.parent().marks_patch(bond, metadata);
        let mut inheritance = inheritance(takeover.as_ref(), &marks, metadata);
        // A restore or a tool has made it again with all its marks, and now owns its fields.
        if !create_only && existing.is_managed_without(&view.module.manager()) {
            inheritance.get_or_insert_default().named = true;
        }
        action.notice = takeover.map(|takeover| format!("it is taken over from {}", takeover.from));
        if create_only {
            mark_only(action, existing, marks, inheritance, view)?;
        } else {
            action.inheritance = inheritance;
            guard_by_version(action, existing);
        }
        jobs::note_result(action, existing, template, view);
    }
    Ok(Marked::Child(bond))
}

/// Whether `key` is a Namespace whose deletion would take one of the module's retained children along.
fn holds_retained_child(owner: &Owner, key: &Key, view: &mut View) -> bool {
    if !key.kind.is("", "Namespace") {
        return false;
    }
    let inside = owner.modules_children_in(&key.name, view);
    inside
        .iter()
        .any(|child| children::is_retained(&metadata_of(child)))
}

fn body_of(action: &mut Action) -> &mut Value {
    action.body_mut().expect("`check` has seen an apply")
}

/// Whether `existing` may become the child, and from whom it is then taken over.
fn admit(
    owner: &Owner,
    existing: &Object,
    metadata: &Value,
    create_only: bool,
    view: &View,
) -> Result<Option<Takeover>, String> {
    let key = existing.key();
    let mut claim = owner.parent().claim(metadata, owner.is_remote(key));
    let makers = outdated_marks::makers(existing);
    if matches!(claim, Claim::Inherited(_))
        && !makers.contains(&module_label(&owner.module))
        && let Some(maker) = makers.into_iter().next()
    {
        claim = Claim::OtherModule(maker);
    }

    let takeover = match claim {
        Claim::Own => return Ok(None),
        Claim::Inherited(from) => Takeover::new(from),
        Claim::OtherModule(name) if view.living_modules.contains(&name) => {
            return Err(format!("belongs to the module {name}"));
        }
        Claim::OtherModule(name) => Takeover {
            predecessor: Some(format!("{MODULE_MANAGER_PREFIX}{name}")),
            ..Takeover::new(format!("the module {name}, which does not run here"))
        },
        Claim::Nobody if is_source(key, view) => {
            return Err("is one that the module reads, and is never adopted".into());
        }
        Claim::Nobody if owner.settings.adopts && !create_only => Takeover {
            adopts: true,
            ..Takeover::new("whoever made it, and is never deleted".into())
        },
        Claim::Nobody => return Err(NOT_MADE_HERE.into()),
        Claim::Taken(why) => return Err(why),
    };
    Ok(Some(takeover))
}

/// Whether the manifest names `key` as something to read, as it names the original of a copy.
fn is_source(key: &Key, view: &View) -> bool {
    view.module.manifest.access.iter().any(|access| {
        let is_narrow = access.scope.names.is_some();
        is_narrow && access.scope.has_key(key) && !access.writes.contains(&Permission::Apply)
    })
}

/// How many owners a child of `owner` has above it.
fn depth(owner: &Owner) -> u32 {
    if owner.object.label(CHILD_LABEL).is_none() {
        return 1;
    }
    let recorded = annotation(&owner.metadata, DEPTH_ANNOTATION);
    let own: u32 = recorded.and_then(|text| text.parse().ok()).unwrap_or(1);
    own.saturating_add(1)
}

/// Only a new child is given its depth, so that no existing one comes to differ.
fn keep_depth(owner: &Owner, body: &mut Value, existing: Option<&Value>) {
    let text = match existing {
        Some(existing) => annotation(existing, DEPTH_ANNOTATION).map(String::from),
        None if depth(owner) > 1 => Some(depth(owner).to_string()),
        None => None,
    };
    if let Some(text) = text {
        body["metadata"]["annotations"][DEPTH_ANNOTATION] = text.into();
    }
}

/// What the apply must own first, given the patch that would bring the `marks` of `existing` up to date.
fn inheritance(
    takeover: Option<&Takeover>,
    marks: &Value,
    existing: &Value,
) -> Option<Inheritance> {
    let mut stale: Vec<FieldPath> = Vec::new();
    for field in ["labels", "annotations"] {
        for (name, value) in marks["metadata"][field].as_object().into_iter().flatten() {
            if value.is_null() {
                stale.push(field_path(&["metadata", field, name]));
            }
        }
    }
    for reference in owner_references(existing) {
        if owner_references(marks).all(|kept| kept["uid"] != reference["uid"]) {
            let mut path = field_path(&["metadata", "ownerReferences"]);
            path.push(format!("k:{}", json!({"uid": reference["uid"]})));
            stale.push(path);
        }
    }

    if takeover.is_none() && stale.is_empty() {
        return None;
    }
    Some(Inheritance {
        named: takeover.is_some(),
        predecessor: takeover.and_then(|takeover| takeover.predecessor.clone()),
        marks: stale,
    })
}

/// An apply of the marks alone would remove the fields that a create-only child was made with.
fn mark_only(
    action: &mut Action,
    existing: &Object,
    mut marks: Value,
    inheritance: Option<Inheritance>,
    view: &mut View,
) -> Result<(), String> {
    if let Some(mut inheritance) = inheritance.filter(|inheritance| inheritance.named) {
        // The patch itself removes these.
        inheritance.marks.clear();
        let apply = Verb::Apply {
            body: body_of(action).clone(),
            force: true,
        };
        let request = view.module.request(action, apply);
        let info = view.catalog.get(&action.target.kind);
        if let Some(owners) = write::inherited(&info, &existing.whole(), &request, &inheritance) {
            marks["metadata"]["managedFields"] = owners;
        }
    }
    replace_with_empty_patch(action, existing);
    validate::action(action, view)?;
    *body_of(action) = marks;
    Ok(())
}

fn replace_with_empty_patch(action: &mut Action, existing: &Object) {
    let patch = Action::guarded_patch(existing, json!({}));
    action.operation = patch.operation;
    action.guard = patch.guard;
    action.bindings.clear();
    action.random.clear();
    action.leave_alone.clear();
}

/// The garbage collector may have orphaned the child since it was read. An apply would then tie it to its
/// owner again, and it would be collected.
fn guard_by_version(action: &mut Action, existing: &Object) {
    if action.guard == Guard::default() {
        action.guard = Guard::unchanged(existing);
    }
}
