//! A loaded component: checked against the interface, linked, and ready to be called.

use serde_json::Value;
use trimtab_engine::{Fault, Input, Limits, Logic, Manifest, Plan, View};
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Engine, Store};

use crate::state::State;
use crate::wit::exports::trimtab::reconcile::guest::Guest;
use crate::wit::{Live, LivePre};
use crate::{convert, options, wasi};

const GUEST: &str = "trimtab:reconcile/guest@0.1.0";
const PROBES: &str = "trimtab:reconcile/probes@0.1.0";
const IMPORTS: [&str; 3] = [
    "trimtab:reconcile/host@0.1.0",
    "trimtab:reconcile/types@0.1.0",
    PROBES,
];

/// Why a module cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// wasmtime could not start.
    #[error("the WebAssembly runtime cannot start: {0}")]
    Runtime(String),
    /// The bytes are something else.
    #[error("it is not a WebAssembly component: {0}")]
    NotComponent(String),
    /// It is a component for another interface.
    #[error("it does not speak this host's interface: {0}")]
    Interface(String),
    /// `info` or `describe` failed.
    #[error("its `{0}` failed: {1}")]
    Call(&'static str, String),
    /// `describe` refused the config.
    #[error("the config is refused: {0}")]
    Config(String),
}

/// Whether a module can reach outside the cluster, as its imports prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum World {
    /// It cannot.
    Pure,
    /// It can ask for probes.
    Live,
}

impl World {
    /// Its name in the interface.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pure => "pure",
            Self::Live => "live",
        }
    }
}

/// What a module says that it is.
#[derive(Clone, Debug)]
pub struct Info {
    /// Its default name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// One line on what it does.
    pub description: String,
    /// The JSON Schema of its config.
    pub config_schema: Value,
}

/// A compiled and linked module.
pub struct Component {
    linked: LivePre<State>,
    world: World,
}

impl Component {
    pub(crate) fn load(engine: &Engine, bytes: &[u8]) -> Result<Self, LoadError> {
        match bytes {
            [0, b'a', b's', b'm', _, _, 1, 0, ..] => {}
            [0, b'a', b's', b'm', _, _, 0, 0, ..] => {
                return Err(LoadError::NotComponent(
                    "it is a core module; build it for the target wasm32-wasip2".into(),
                ));
            }
            _ => {
                return Err(LoadError::NotComponent(
                    "it does not start with WebAssembly's header".into(),
                ));
            }
        }
        let component = wasmtime::component::Component::from_binary(engine, bytes)
            .map_err(|error| LoadError::NotComponent(format!("{error:#}")))?;
        let kind = component.component_type();
        let exports: Vec<_> = kind.exports(engine).map(|(name, _)| name).collect();
        if !exports.contains(&GUEST) {
            let found = if exports.is_empty() {
                "nothing".into()
            } else {
                exports.join(", ")
            };
            return Err(LoadError::Interface(format!(
                "it exports {found}, and the host accepts {GUEST}"
            )));
        }
        let imports: Vec<_> = kind.imports(engine).map(|(name, _)| name).collect();
        if let Some(name) = imports
            .iter()
            .find(|name| !IMPORTS.contains(name) && !wasi::is_standard(name))
        {
            return Err(LoadError::Interface(format!(
                "it imports {name}, which the host does not provide"
            )));
        }
        let link = || {
            let mut linker = Linker::new(engine);
            Live::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
            imports
                .iter()
                .try_for_each(|name| wasi::define(&mut linker, name))?;
            linker.define_unknown_imports_as_traps(&component)?;
            LivePre::new(linker.instantiate_pre(&component)?)
        };
        let linked = link().map_err(|error| LoadError::Interface(format!("{error:#}")))?;
        Ok(Self {
            linked,
            world: if imports.contains(&PROBES) {
                World::Live
            } else {
                World::Pure
            },
        })
    }

    /// Its world.
    pub fn world(&self) -> World {
        self.world
    }

    /// The names of its imports, and of its exports.
    pub fn interfaces(&self) -> [Vec<String>; 2] {
        let (kind, engine) = (
            self.linked.instance_pre().component().component_type(),
            self.linked.engine(),
        );
        [
            kind.imports(engine).map(|(name, _)| name.into()).collect(),
            kind.exports(engine).map(|(name, _)| name.into()).collect(),
        ]
    }

    /// Calls `info`.
    pub fn info(&self, limits: Limits) -> Result<Info, LoadError> {
        let (info, _) = self.call(State::new(limits, None), |guest, store| {
            guest.call_info(store)
        });
        info.map_err(|fault| fault.message)
            .and_then(convert::info)
            .map_err(|cause| LoadError::Call("info", cause))
    }

    /// Calls `describe`, for the module that writes under the name `module`.
    pub fn describe(
        &self,
        module: &str,
        config: &str,
        limits: Limits,
    ) -> Result<Manifest, LoadError> {
        let (answer, _) = self.call(State::new(limits, None), |guest, store| {
            guest.call_describe(store, &config.to_owned())
        });
        let manifest = answer
            .map_err(|fault| LoadError::Call("describe", fault.message))?
            .map_err(LoadError::Config)?;
        convert::manifest(manifest, module).map_err(|cause| LoadError::Call("describe", cause))
    }

    /// Runs `call` in a new instance.
    fn call<T>(
        &self,
        state: State,
        call: impl FnOnce(&Guest, &mut Store<State>) -> wasmtime::Result<T>,
    ) -> (Result<T, Fault>, State) {
        let limits = state.limits;
        let mut store = Store::new(self.linked.engine(), state);
        store.limiter(|state| state);
        // This caps what the guest can make the host copy out of it at once, the plan included.
        store.set_hostcall_fuel(limits.plan_bytes);
        let result = store.set_fuel(limits.fuel).and_then(|()| {
            let instance = self.linked.instantiate(&mut store)?;
            call(instance.trimtab_reconcile_guest(), &mut store)
        });
        let burnt = limits.fuel - store.get_fuel().unwrap_or(0);
        let mut state = store.into_data();
        state.note_fuel(burnt);
        state.flush_output();
        (result.map_err(|error| state.explain(&error)), state)
    }
}

impl Logic for Component {
    fn reconcile(&self, input: &Input, mut view: View) -> (Result<Plan, Fault>, View) {
        let request = match options::request(input, &mut view) {
            Ok(options) => convert::request(input, options),
            Err(fault) => return (Err(fault), view),
        };
        let state = State::new(
            input.module.limits,
            Some((view, input.now.as_millisecond())),
        );
        let (answer, state) =
            self.call(state, |guest, store| guest.call_reconcile(store, &request));
        let plan = answer.and_then(|answer| match answer {
            Ok(plan) => convert::plan(plan)
                .map_err(|cause| Fault::new(format!("its plan is refused: {cause}"))),
            Err(error) => Err(Fault {
                message: error.message,
                retry: error.retry,
                trap: false,
            }),
        });
        (
            plan,
            state.into_view().expect("the state was made with a view"),
        )
    }
}
