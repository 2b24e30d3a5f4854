//! A loaded component: checked against the interface, linked, and ready to be called.

use serde_json::Value;
use trimtab_engine::{Fault, Input, Limits, Logic, Manifest, Plan, View};
use wasmtime::component::{HasSelf, InstancePre, Linker};
use wasmtime::{Engine, Store};

use crate::outline::{Interface, Outline};
use crate::state::{GIVEN_BACK, State, held};
use crate::{convert, json, metacontroller, options, wasi, wit, wit_json};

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
    engine: Engine,
    outline: Outline,
    guest: Guest,
}

/// A module's exports, ready to be instantiated.
enum Guest {
    Typed(wit::LivePre<State>),
    Json(wit_json::LivePre<State>),
    Webhook(wit_json::hooks::MetacontrollerPre<State>),
}

impl Component {
    pub(crate) fn load(engine: &Engine, bytes: &[u8]) -> Result<Self, LoadError> {
        let outline = Outline::read(bytes)?;
        let component = wasmtime::component::Component::from_binary(engine, bytes)
            .map_err(|error| LoadError::NotComponent(format!("{error:#}")))?;
        let guest = link(&component, &outline)
            .and_then(|linked| match outline.interface {
                Interface::Typed => wit::LivePre::new(linked).map(Guest::Typed),
                Interface::Json => wit_json::LivePre::new(linked).map(Guest::Json),
                Interface::Webhook => {
                    wit_json::hooks::MetacontrollerPre::new(linked).map(Guest::Webhook)
                }
            })
            .map_err(|error| LoadError::Interface(format!("{error:#}")))?;
        Ok(Self {
            engine: engine.clone(),
            outline,
            guest,
        })
    }

    /// Its world.
    pub fn world(&self) -> World {
        self.outline.world()
    }

    /// The names of its imports, and of its exports.
    pub fn interfaces(&self) -> [Vec<String>; 2] {
        [self.outline.imports.clone(), self.outline.exports.clone()]
    }

    /// Calls `info`.
    pub fn info(&self, limits: Limits) -> Result<Info, LoadError> {
        let failed = |cause| LoadError::Call("info", cause);
        let info = match &self.guest {
            Guest::Typed(guest) => self.ask("info", limits, |store| {
                let instance = start(store, |store| guest.instantiate(store))?;
                instance.trimtab_reconcile_guest().call_info(store)
            })?,
            Guest::Json(guest) => {
                let answer = self.ask("info", limits, |store| {
                    let instance = start(store, |store| guest.instantiate(store))?;
                    instance.trimtab_reconcile_json_guest().call_info(store)
                })?;
                json::info(&answer).map_err(|fault| failed(fault.message))?
            }
            Guest::Webhook(_) => return Ok(metacontroller::info()),
        };
        convert::info(info).map_err(failed)
    }

    /// Calls `describe`, for the module that writes under the name `module`.
    pub fn describe(
        &self,
        module: &str,
        config: &str,
        limits: Limits,
    ) -> Result<Manifest, LoadError> {
        let failed = |cause| LoadError::Call("describe", cause);
        let manifest = match &self.guest {
            Guest::Typed(guest) => self.ask("describe", limits, |store| {
                let instance = start(store, |store| guest.instantiate(store))?;
                let exports = instance.trimtab_reconcile_guest();
                exports.call_describe(store, &config.to_owned())
            })?,
            Guest::Json(guest) => {
                let answer = self.ask("describe", limits, |store| {
                    let instance = start(store, |store| guest.instantiate(store))?;
                    let exports = instance.trimtab_reconcile_json_guest();
                    exports.call_describe(store, config)
                })?;
                match json::manifest(&answer) {
                    Err(fault) if fault.trap => return Err(failed(fault.message)),
                    result => result.map_err(|refusal| refusal.message),
                }
            }
            Guest::Webhook(_) => {
                return metacontroller::manifest(config, module).map_err(LoadError::Config);
            }
        };
        convert::manifest(manifest.map_err(LoadError::Config)?, module).map_err(failed)
    }

    /// Makes the call named `name`, which cannot read the cluster.
    fn ask<T>(
        &self,
        name: &'static str,
        limits: Limits,
        call: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, LoadError> {
        let (answer, _) = self.call(State::new(limits, None), call);
        answer.map_err(|fault| LoadError::Call(name, fault.message))
    }

    /// Makes a call that reads through `view`, which is gone only while the call lasts.
    fn decide<T>(
        &self,
        input: &Input,
        view: &mut Option<View>,
        call: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let decision = view.take().map(|view| (view, input.now.as_millisecond()));
        let (answer, state) = self.call(State::new(input.module.limits, decision), call);
        *view = state.into_view();
        answer
    }

    /// Runs `call` in a new store.
    fn call<T>(
        &self,
        mut state: State,
        call: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> (Result<T, Fault>, State) {
        let limits = state.limits;
        state.wants_fixed_random = self.outline.wants_fixed_random;
        let mut store = Store::new(&self.engine, state);
        store.limiter(|state| state);
        // This caps what the guest can make the host copy out of it at once, the plan included.
        store.set_hostcall_fuel(limits.plan_bytes);
        let result = store.set_fuel(limits.fuel).and_then(|()| call(&mut store));
        let burnt = limits.fuel - store.get_fuel().unwrap_or(0);
        let mut state = store.into_data();
        state.note_fuel(burnt);
        state.flush_output();
        (result.map_err(|error| state.explain(&error)), state)
    }

    fn plan(&self, input: &Input, view: &mut Option<View>) -> Result<Plan, Fault> {
        match &self.guest {
            Guest::Typed(guest) => {
                let request = convert::request(input, options::request(input, held(view))?);
                let answer = self.decide(input, view, |store| {
                    let instance = start(store, |store| guest.instantiate(store))?;
                    instance
                        .trimtab_reconcile_guest()
                        .call_reconcile(store, &request)
                })?;
                let plan = answer.map_err(|error| convert::returned(error.message, error.retry))?;
                convert::plan(plan)
            }
            Guest::Json(guest) => {
                let request = json::request(input, held(view))?;
                let object = input.module.manifest.show(&input.object);
                let answer = self.decide(input, view, |store| {
                    let instance = start(store, |store| guest.instantiate(store))?;
                    let exports = instance.trimtab_reconcile_json_guest();
                    exports.call_reconcile(store, &request, &object, &input.module.config)
                })?;
                json::plan(&answer, input, held(view))
            }
            Guest::Webhook(guest) => {
                let post = |view: &mut Option<View>, path: &str, request: &Value| {
                    let answer = self.decide(input, view, |store| {
                        let instance = start(store, |store| guest.instantiate(store))?;
                        let exports = instance.trimtab_reconcile_json_webhook();
                        exports.call_post(store, path, &request.to_string())
                    })?;
                    json::answer(&answer)
                };
                metacontroller::plan(input, view, &post)
            }
        }
    }
}

impl Logic for Component {
    fn reconcile(&self, input: &Input, view: View) -> (Result<Plan, Fault>, View) {
        let mut view = Some(view);
        let plan = self.plan(input, &mut view);
        (plan, view.expect(GIVEN_BACK))
    }
}

/// Instantiates a module. Go's runtime seeds itself meanwhile, before any of the module's own code runs.
fn start<T>(
    store: &mut Store<State>,
    instantiate: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
) -> wasmtime::Result<T> {
    store.data_mut().may_seed = true;
    let instance = instantiate(store);
    store.data_mut().may_seed = false;
    instance
}

fn link(
    component: &wasmtime::component::Component,
    outline: &Outline,
) -> wasmtime::Result<InstancePre<State>> {
    let mut linker = Linker::new(component.engine());
    wit::Live::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    wit_json::Live::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    for name in &outline.imports {
        wasi::define(&mut linker, name)?;
    }
    linker.define_unknown_imports_as_traps(component)?;
    linker.instantiate_pre(component)
}
