//! What one call holds on the host's side: its view, its output and what is left of its limits.

use trimtab_engine::{Fault, Level, Limits, View};
use trimtab_interface::Query;
use trimtab_model::{Key, Object};
use wasmtime::{Error, ResourceLimiter, Result, Trap};

use crate::output::{self, Output};

pub(crate) const MAX_TABLE_ELEMENTS: usize = 100_000;
/// What a call to the host counts as, in fuel, before its bytes.
const CALL_COST: u64 = 10_000;

pub(crate) struct State {
    pub limits: Limits,
    /// Only `reconcile` has one.
    view: Option<View>,
    pub now_ms: i64,
    /// The monotonic clock, which only a timer moves.
    pub elapsed_ns: u64,
    pub random: fastrand::Rng,
    /// Whether a request for secure random bytes gets fixed ones, instead of failing the call.
    pub wants_fixed_random: bool,
    /// Whether a language's runtime may still make the one request with which it seeds itself.
    pub may_seed: bool,
    output: Output,
    memory: usize,
    host_work: u64,
}

impl State {
    pub fn new(limits: Limits, decision: Option<(View, i64)>) -> Self {
        let (view, now_ms) = decision.unzip();
        let (now_ms, random) = (now_ms.unwrap_or(0), fastrand::Rng::with_seed(0));
        Self {
            limits,
            view,
            now_ms,
            // Go takes zero for a broken clock.
            elapsed_ns: 1,
            random,
            wants_fixed_random: false,
            may_seed: false,
            output: Output::default(),
            memory: 0,
            host_work: 0,
        }
    }

    pub fn into_view(self) -> Option<View> {
        self.view
    }

    pub fn note_fuel(&mut self, burnt: u64) {
        self.view.iter_mut().for_each(|view| view.fuel += burnt);
    }

    /// Counts work that the host does for the guest, which burns none of the guest's own fuel.
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.host_work = self
            .host_work
            .saturating_add(CALL_COST)
            .saturating_add(bytes as u64);
        if self.host_work > self.limits.fuel {
            Err(Trap::OutOfFuel.into())
        } else {
            Ok(())
        }
    }

    /// Merging a byte costs the host far more than copying one.
    pub fn charge_for_merging(&mut self, bytes: usize) -> Result<()> {
        self.charge(bytes.saturating_mul(100))
    }

    pub fn print(&mut self, stderr: bool, bytes: &[u8]) -> Result<()> {
        self.charge(bytes.len())?;
        let view = &mut self.view;
        self.output.write(stderr, bytes, |line| {
            view.iter_mut().for_each(|view| view.log(Level::Info, line))
        });
        Ok(())
    }

    pub fn flush_output(&mut self) {
        let view = &mut self.view;
        self.output
            .flush(|line| view.iter_mut().for_each(|view| view.log(Level::Info, line)));
    }

    /// Says why a call ended without an answer.
    pub fn explain(&self, error: &Error) -> Fault {
        if let Some(fault) = error.downcast_ref::<Fault>() {
            return fault.clone();
        }
        let text = format!("{error:#}");
        Fault::new(
            match (error.downcast_ref::<Trap>(), self.output.last_words()) {
                (Some(Trap::OutOfFuel), _) => {
                    format!(
                        "it ran out of fuel, as in an endless loop; the limit is {} (spec.limits.fuel)",
                        self.limits.fuel
                    )
                }
                (Some(Trap::StackOverflow), _) => "it overflowed its stack".into(),
                (_, Some(words)) if words.starts_with("panicked at") => format!("it {words}"),
                (_, Some(words)) if output::starts_crash(&words) => format!("it crashed: {words}"),
                (Some(trap), words) => format!(
                    "it trapped: {trap}{}",
                    words
                        .map(|w| format!("; it printed: {w}"))
                        .unwrap_or_default()
                ),
                _ if text.contains("fuel allocated for hostcalls") => {
                    format!(
                        "it passed the host more than {} bytes at once (spec.limits.planSize)",
                        self.limits.plan_bytes
                    )
                }
                _ if text.contains("unknown import") => {
                    format!(
                        "it tried I/O or a wait, which a module cannot do: {}",
                        text.replace(" has not been defined", "")
                    )
                }
                _ => format!("it failed: {text}"),
            },
        )
    }

    /// Answers `get`, in either interface.
    pub fn read(&mut self, key: &Key) -> Result<Option<String>> {
        let object = self.view()?.get(key)?;
        Ok(self.show(object.as_slice())?.pop())
    }

    /// Answers `list`, in either interface.
    pub fn read_all(&mut self, query: Query) -> Result<Vec<String>> {
        let view = self.view()?;
        let objects = view.list(query.check().map_err(|cause| cause.in_call("list"))?)?;
        self.show(&objects)
    }

    /// Answers `log`. Outside `reconcile` the line is dropped.
    pub fn keep_line(&mut self, level: Level, message: &str) -> Result<()> {
        self.charge(message.len())?;
        if let Some(view) = &mut self.view {
            view.log(level, message);
        }
        Ok(())
    }

    fn show(&mut self, objects: &[Object]) -> Result<Vec<String>> {
        self.charge(objects.iter().map(Object::size).sum())?;
        let manifest = self.view()?.manifest();
        Ok(objects.iter().map(|object| manifest.show(object)).collect())
    }

    pub fn view(&mut self) -> Result<&mut View> {
        Ok(self
            .view
            .as_mut()
            .ok_or_else(|| Fault::new("it read the cluster outside `reconcile`"))?)
    }
}

impl ResourceLimiter for State {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.memory = self.memory.saturating_add(desired - current);
        if self.memory > self.limits.memory {
            let message = format!(
                "it ran out of memory; the limit is {} bytes (spec.limits.memory)",
                self.limits.memory
            );
            return Err(Fault::new(message).into());
        }
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }
}
