//! An action as a module gives it, in a plan or in a question.

use jsonptr::PointerBuf;
use serde::{Deserialize, Deserializer};
use trimtab_conventions::planner::ChildState;
use trimtab_engine::{self as engine, Operation, Random, Role, Source};
use trimtab_model::{Guard, Key, Object};

use crate::error::Invalid;
use crate::options::Options;
use crate::reference::ObjectRef;

/// One step of a plan.
pub struct Action {
    /// The object that it is for.
    pub target: Key,
    /// A write with its body, an Event or an assert.
    pub operation: Operation,
    /// What must hold of the target.
    pub precondition: Precondition,
    /// What the host is to put into the body.
    pub bindings: Vec<Binding>,
    /// Whether it is tried even though an adjacent independent action has failed.
    pub independent: bool,
    /// What the typed WIT has as options.
    pub options: ActionOptions,
}

/// What a module demands of an action's target.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Precondition {
    /// It is this object, and no namesake.
    pub uid: Option<String>,
    /// It has not changed since this version.
    pub resource_version: Option<String>,
    /// It does not exist.
    pub absent: bool,
}

/// A value that the host puts into a body, at the JSON pointer `pointer`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Binding {
    /// The generation that the action at the index `of` has left its target with.
    Generation { of: usize, pointer: String },
    /// The uid of that action's target.
    Uid { of: usize, pointer: String },
    /// `length` characters out of `alphabet`. JSON names a key of the Secret, and not a pointer.
    Random {
        #[serde(rename = "key", deserialize_with = "pointer_into_data")]
        pointer: String,
        length: u32,
        alphabet: String,
    },
}

fn pointer_into_data<'de, D: Deserializer<'de>>(key: D) -> Result<String, D::Error> {
    Ok(format!("/data/{}", String::deserialize(key)?))
}

/// What the host makes of an action, beyond sending it.
pub struct ActionOptions {
    pub(crate) preflight: bool,
    pub(crate) is_final: bool,
    pub(crate) role: Role,
    pub(crate) leave_alone: Vec<String>,
}

impl ActionOptions {
    /// Takes an action's options, and refuses any other.
    pub fn read(mut options: Options<'_>) -> Result<Self, Invalid> {
        let own = Self {
            preflight: options.take("preflight")?,
            is_final: options.take("final")?,
            role: role(&mut options)?,
            leave_alone: options.take("leaveAlone")?,
        };
        options.refuse_the_rest()?;
        Ok(own)
    }
}

fn role(options: &mut Options<'_>) -> Result<Role, Invalid> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
    struct Child {
        create_only: bool,
        retain: bool,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Prune {
        keep: Vec<ObjectRef>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Mutation {
        keep: bool,
    }
    let child: Option<Child> = options.take("child")?;
    let prune: Option<Prune> = options.take("prune")?;
    let mutation: Option<Mutation> = options.take("mutation")?;
    match (child, prune, mutation) {
        (None, None, None) => Ok(Role::Plain),
        (Some(child), None, None) => Ok(Role::Child {
            create_only: child.create_only,
            retain: child.retain,
        }),
        (None, Some(Prune { keep }), None) => Ok(Role::Prune {
            keep: keep.iter().map(ObjectRef::key).collect(),
        }),
        (None, None, Some(Mutation { keep })) => Ok(Role::Mutation { keep }),
        _ => Err(Invalid::SeveralRoles),
    }
}

impl Action {
    /// The engine's action. Whether the manifest allows it is for the engine to say.
    pub fn check(self) -> Result<engine::Action, Invalid> {
        let mut action = engine::Action {
            guard: self.precondition.check()?,
            independent: self.independent,
            preflight: self.options.preflight,
            is_final: self.options.is_final,
            role: self.options.role,
            ..engine::Action::new(self.target, self.operation)
        };
        for text in self.options.leave_alone {
            let option = "leaveAlone";
            let pointer =
                PointerBuf::parse(&text).map_err(|_| Invalid::Pointer { option, text })?;
            action.leave_alone.push(pointer);
        }
        for binding in self.bindings {
            binding.add_to(&mut action);
        }
        Ok(action)
    }
}

impl Precondition {
    /// The server would take an empty uid or resourceVersion for no precondition.
    fn check(self) -> Result<Guard, Invalid> {
        let mut given = self.uid.iter().chain(&self.resource_version);
        if given.any(String::is_empty) {
            return Err(Invalid::EmptyPrecondition);
        }
        Ok(Guard {
            uid: self.uid,
            resource_version: self.resource_version,
            absent: self.absent,
        })
    }
}

impl Binding {
    fn add_to(self, action: &mut engine::Action) {
        let (source, of, pointer) = match self {
            Self::Generation { of, pointer } => (Source::Generation, of, pointer),
            Self::Uid { of, pointer } => (Source::Uid, of, pointer),
            Self::Random {
                pointer,
                length,
                alphabet,
            } => {
                return action.random.push(Random {
                    pointer,
                    length,
                    alphabet,
                });
            }
        };
        action.bindings.push(engine::Binding {
            action: of,
            source,
            pointer,
        });
    }
}

/// What a call of the typed WIT's `changes` asks, as its action's options say.
pub enum Question {
    /// Which fields the action would change.
    Changes(ActionOptions),
    /// How the child that the action writes stands. See [`child_state`].
    ChildState(ActionOptions),
    /// Who owns the reconciled object's field at this path. The action itself means nothing.
    Writers(Vec<String>),
}

impl Question {
    /// Takes a question's options, and refuses any other.
    pub fn read(mut options: Options<'_>) -> Result<Self, Invalid> {
        if options.are_among(&["writersOf"])
            && let Some(path) = options.take("writersOf")?
        {
            return Ok(Self::Writers(path));
        }
        if options.take("childState")? {
            ActionOptions::read(options).map(Self::ChildState)
        } else {
            ActionOptions::read(options).map(Self::Changes)
        }
    }
}

/// The answer to [`Question::ChildState`]: a word, and what goes with it.
pub fn child_state(state: ChildState<Object>) -> Vec<String> {
    let (word, mut answer) = match state {
        ChildState::Blocked(why) => ("blocked", vec![why]),
        ChildState::Outdated(_, pointers) => ("outdated", pointers),
        ChildState::Applied(_) => ("applied", Vec::new()),
        ChildState::Finished(job) => ("finished", vec![job.json()]),
        _ => ("missing", Vec::new()),
    };
    answer.insert(0, word.into());
    answer
}

#[cfg(test)]
mod tests;
