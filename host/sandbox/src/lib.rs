//! Runs modules in wasmtime: compiled and linked once, and instantiated afresh for each call (rule 6).

mod component;
mod json;
mod outline;
mod output;
mod state;
mod strings;
mod typed;
mod wasi;

use std::path::Path;

pub use component::{Component, LoadError, World};
pub use strings::strings;
pub use trimtab_interface::Info;
use wasmtime::{Cache, CacheConfig, Config, Enabled, Engine, PoolingAllocationConfig};

/// The generated types of `trimtab:reconcile@0.1.0`. Only `typed` and `component` see them.
mod wit {
    wasmtime::component::bindgen!({ path: "../../wit", world: "live", imports: { default: trappable } });
    pub use trimtab::reconcile::{host, probes, types};
}

/// The generated types of `trimtab:reconcile-json@0.1.0`.
mod wit_json {
    wasmtime::component::bindgen!({ path: "../../wit/json", world: "live", imports: { default: trappable } });
    pub use trimtab::reconcile_json::{host, probes};

    pub mod hooks {
        wasmtime::component::bindgen!({ path: "../../wit/json", world: "metacontroller" });
    }
}

/// How many calls may be in flight at once, over all modules.
pub const MAX_CALLS: usize = 32;
/// How many more are kept for admission, so that no review waits for a decision.
pub const MAX_REVIEWS: usize = 8;
/// How many more are kept for the modules of teams, so that none of those holds up another module.
pub const MAX_TEAM_CALLS: usize = 20;

/// The compiler and the pool of instances, shared by all modules.
pub struct Sandbox {
    engine: Engine,
}

impl Sandbox {
    /// A sandbox that keeps compiled code in `cache`. It also works where that cannot be written.
    pub fn new(cache: Option<&Path>) -> Result<Self, LoadError> {
        let mut config = Config::new();
        config
            .consume_fuel(true)
            .cranelift_nan_canonicalization(true)
            .relaxed_simd_deterministic(true);
        config
            .wasm_backtrace_max_frames(None)
            .native_unwind_info(cfg!(windows));
        config.cache(cache.and_then(|directory| {
            let mut settings = CacheConfig::new();
            settings.with_directory(directory);
            let unusable = |error: &_| {
                tracing::debug!("no compile cache in {}: {error:#}", directory.display())
            };
            Cache::new(settings).inspect_err(unusable).ok()
        }));
        let engine = Engine::new(config.clone().allocation_strategy(pool())).or_else(|error| {
            // The pool reserves much address space, which `ulimit -v` can forbid.
            tracing::debug!("no instance pool: {error:#}");
            Engine::new(
                config
                    .memory_reservation(64 << 20)
                    .memory_reservation_for_growth(64 << 20),
            )
        });
        Ok(Self {
            engine: engine.map_err(|error| LoadError::Runtime(format!("{error:#}")))?,
        })
    }

    /// Compiles and links a component.
    pub fn load(&self, bytes: &[u8]) -> Result<Component, LoadError> {
        Component::load(&self.engine, bytes)
    }
}

fn pool() -> PoolingAllocationConfig {
    // A component is several core modules: a Rust one has three or four, an interpreter's has dozens.
    const INSTANCES: u32 = 64;
    const MEMORIES: u32 = 2;
    const TABLES: u32 = 4;
    const WARM_SLOTS: u32 = 8;
    let calls = (MAX_CALLS + MAX_REVIEWS + MAX_TEAM_CALLS) as u32;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(calls)
        .max_core_instances_per_component(INSTANCES)
        .total_core_instances(calls * INSTANCES)
        .max_memories_per_component(MEMORIES)
        .total_memories(calls * MEMORIES)
        .max_tables_per_component(TABLES)
        .total_tables(calls * TABLES)
        .table_elements(state::MAX_TABLE_ELEMENTS)
        // Each slot that was used keeps its memory, and a new module would get a new slot.
        .max_unused_warm_slots(WARM_SLOTS)
        .linear_memory_keep_resident(2 << 20)
        .table_keep_resident(64 << 10)
        // Where the kernel can tell which pages a call wrote, only those are reset.
        .pagemap_scan(Enabled::Auto);
    pool
}
