//! A loaded component: checked against the interface, linked, and ready to be called.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;
use trimtab_engine::{Fault, Input, Limits, Logic, Manifest, Plan, View};
use trimtab_interface::metacontroller::{Adapter, Webhook};
use trimtab_interface::{Info, json, request_options};
use wasmtime::component::{ComponentExportIndex, HasSelf, InstancePre, Linker};
use wasmtime::{Engine, Store, format_err};

use crate::outline::{Interface, Outline, TYPED_GUEST};
use crate::state::State;
use crate::{typed, wasi, wit, wit_json};

const GIVEN_BACK: &str = "each call gives the view back";

type HookExports = wit_json::hooks::MetacontrollerPre<State>;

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

impl LoadError {
    fn in_call(name: &'static str, cause: impl Display) -> Self {
        Self::Call(name, cause.to_string())
    }

    fn in_config(cause: impl Display) -> Self {
        Self::Config(cause.to_string())
    }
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

/// Compiled and linked code. It has no state and no config, so any number of modules can share it.
pub struct Component {
    engine: Engine,
    outline: Outline,
    guest: Guest,
}

/// A module's exports, ready to be instantiated.
enum Guest {
    Typed {
        exports: wit::LivePre<State>,
        reconcile: ComponentExportIndex,
    },
    Json(wit_json::LivePre<State>),
    Webhook(HookExports),
}

impl Guest {
    fn new(linked: InstancePre<State>, interface: Interface) -> wasmtime::Result<Self> {
        match interface {
            Interface::Typed => {
                let component = linked.component();
                let guest = component.get_export_index(None, TYPED_GUEST);
                let reconcile = component.get_export_index(guest.as_ref(), "reconcile");
                Ok(Self::Typed {
                    exports: wit::LivePre::new(linked)?,
                    reconcile: reconcile.ok_or_else(|| format_err!("it has no `reconcile`"))?,
                })
            }
            Interface::Json => wit_json::LivePre::new(linked).map(Self::Json),
            Interface::Webhook => HookExports::new(linked).map(Self::Webhook),
        }
    }
}

impl Component {
    pub(crate) fn load(engine: &Engine, bytes: &[u8]) -> Result<Self, LoadError> {
        let outline = Outline::read(bytes)?;
        let component = wasmtime::component::Component::from_binary(engine, bytes)
            .map_err(|error| LoadError::NotComponent(format!("{error:#}")))?;
        let guest = link(&component, &outline)
            .and_then(|linked| Guest::new(linked, outline.interface))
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
        match &self.guest {
            Guest::Typed { exports, .. } => {
                let info = self.ask("info", limits, |store| {
                    let instance = start(store, |store| exports.instantiate(store))?;
                    instance.trimtab_reconcile_guest().call_info(store)
                })?;
                typed::info(info).map_err(|cause| LoadError::in_call("info", cause))
            }
            Guest::Json(exports) => {
                let answer = self.ask("info", limits, |store| {
                    let instance = start(store, |store| exports.instantiate(store))?;
                    instance.trimtab_reconcile_json_guest().call_info(store)
                })?;
                json::answer(&answer).map_err(|fault| LoadError::in_call("info", fault))
            }
            Guest::Webhook(_) => Ok(Adapter::info()),
        }
    }

    /// Calls `describe`, for the module that writes under the name `module`.
    pub fn describe(
        &self,
        module: &str,
        config: &str,
        limits: Limits,
    ) -> Result<Manifest, LoadError> {
        let invalid = |cause| LoadError::in_call("describe", cause);
        let manifest = match &self.guest {
            Guest::Typed { exports, .. } => {
                let answer = self.ask("describe", limits, |store| {
                    let instance = start(store, |store| exports.instantiate(store))?;
                    let guest = instance.trimtab_reconcile_guest();
                    guest.call_describe(store, &config.to_owned())
                })?;
                typed::manifest(answer.map_err(LoadError::Config)?).map_err(invalid)?
            }
            Guest::Json(exports) => {
                let answer = self.ask("describe", limits, |store| {
                    let instance = start(store, |store| exports.instantiate(store))?;
                    let guest = instance.trimtab_reconcile_json_guest();
                    guest.call_describe(store, config)
                })?;
                match json::manifest(&answer) {
                    Err(fault) if fault.trap => return Err(LoadError::in_call("describe", fault)),
                    answer => answer.map_err(LoadError::in_config)?,
                }
            }
            Guest::Webhook(_) => {
                let manifest = Adapter::new(config).and_then(|adapter| adapter.manifest(module));
                return manifest.map_err(LoadError::in_config);
            }
        };
        manifest.check(module).map_err(invalid)
    }

    /// The logic of a module with this `config`. A hook's config is the host's to read, and is read here, once.
    pub fn logic(self: &Arc<Self>, config: &str) -> Result<Arc<dyn Logic>, LoadError> {
        let Guest::Webhook(exports) = &self.guest else {
            return Ok(self.clone());
        };
        Ok(Arc::new(Hook {
            component: self.clone(),
            exports: exports.clone(),
            adapter: Adapter::new(config).map_err(LoadError::in_config)?,
        }))
    }

    /// Makes the call named `name`, which cannot read the cluster.
    fn ask<T>(
        &self,
        name: &'static str,
        limits: Limits,
        call: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, LoadError> {
        let (answer, _) = self.call(State::new(limits, None), call);
        answer.map_err(|fault| LoadError::in_call(name, fault))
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
}

/// One decision's calls of a component. Each gets a new instance, and has the view while it lasts.
struct Calls<'a> {
    component: &'a Component,
    input: &'a Input,
    view: Option<View>,
}

impl<'a> Calls<'a> {
    /// Lends `view` to the calls that `decide` makes.
    fn with_view(
        component: &'a Component,
        input: &'a Input,
        view: View,
        decide: impl FnOnce(&mut Self) -> Result<Plan, Fault>,
    ) -> (Result<Plan, Fault>, View) {
        let mut calls = Self {
            component,
            input,
            view: Some(view),
        };
        let plan = decide(&mut calls);
        (plan, calls.view.expect(GIVEN_BACK))
    }

    fn view(&mut self) -> &mut View {
        self.view.as_mut().expect(GIVEN_BACK)
    }

    fn call<T>(
        &mut self,
        call: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let now_ms = self.input.now.as_millisecond();
        let decision = self.view.take().map(|view| (view, now_ms));
        let state = State::new(self.input.module.limits, decision);
        let (answer, state) = self.component.call(state, call);
        self.view = state.into_view();
        answer
    }

    fn plan(&mut self) -> Result<Plan, Fault> {
        let input = self.input;
        match &self.component.guest {
            Guest::Typed { exports, reconcile } => {
                let request = typed::Request::new(input, request_options(input, self.view())?);
                // The generated bindings would check the types of all three exports for each instance.
                let (answer,) = self.call(|store| {
                    let instance = start(store, |store| exports.instance_pre().instantiate(store))?;
                    let reconcile = instance.get_typed_func(&mut *store, reconcile)?;
                    reconcile.call(store, (&request,))
                })?;
                typed::plan(answer)
            }
            Guest::Json(exports) => {
                let request = json::request(input, self.view())?;
                let object = input.module.manifest.show(&input.object);
                let answer = self.call(|store| {
                    let instance = start(store, |store| exports.instantiate(store))?;
                    let guest = instance.trimtab_reconcile_json_guest();
                    guest.call_reconcile(store, &request, &object, &input.module.config)
                })?;
                json::plan(&answer, input, self.view())
            }
            Guest::Webhook(exports) => {
                let adapter = Adapter::new(&input.module.config)?;
                adapter.plan(input, &mut Posts(self, exports))
            }
        }
    }
}

impl Logic for Component {
    fn reconcile(&self, input: &Input, view: View) -> (Result<Plan, Fault>, View) {
        Calls::with_view(self, input, view, Calls::plan)
    }
}

/// A hook with its controller's config.
struct Hook {
    component: Arc<Component>,
    exports: HookExports,
    adapter: Adapter,
}

impl Logic for Hook {
    fn reconcile(&self, input: &Input, view: View) -> (Result<Plan, Fault>, View) {
        Calls::with_view(&self.component, input, view, |calls| {
            self.adapter.plan(input, &mut Posts(calls, &self.exports))
        })
    }
}

/// The calls of a decision, as the adapter for hooks makes them.
struct Posts<'a, 'b>(&'a mut Calls<'b>, &'a HookExports);

impl Webhook for Posts<'_, '_> {
    fn post(&mut self, path: &str, request: &Value) -> Result<Value, Fault> {
        let Self(calls, exports) = self;
        let answer = calls.call(|store| {
            let instance = start(store, |store| exports.instantiate(store))?;
            let webhook = instance.trimtab_reconcile_json_webhook();
            webhook.call_post(store, path, &request.to_string())
        })?;
        json::answer(&answer)
    }

    fn view(&mut self) -> &mut View {
        self.0.view()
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
