//! Every benchmark, as one table. `make bench` runs them at full size, and `make bench ONLY=NAME` some.
//! `BENCH_DIVISOR`, `BENCH_ROUNDS` and `BENCH_NO_KOPF` make a run smaller. `BENCH_BASELINE` names another build of
//! Trimtab, which then runs beside this one.

mod admission;
mod caches;
mod check;
mod decision;
mod isolation;
mod languages;
mod live;
mod mutants;
mod native;
mod native_plan;
mod objects;
mod observer;
mod offline;
mod peers;
mod rules;
mod table;
mod teams;

use table::Table;

/// The native peers get the allocator that Trimtab has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How much to measure.
#[derive(Clone, Copy)]
struct Size {
    /// Counts are divided by this.
    divisor: usize,
    rounds: usize,
}

impl Size {
    fn of(self, full: usize) -> usize {
        (full / self.divisor).max(2)
    }
}

fn main() {
    let args = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["native", "plan", path] => return native_plan::run(path),
        ["native", job, namespace, key] => return native::run(job, namespace, key),
        _ => {}
    }
    let variable =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let size = Size {
        divisor: variable("BENCH_DIVISOR", 1),
        rounds: variable("BENCH_ROUNDS", 3),
    };
    let benchmarks = [
        ("unrelated", caches::unrelated as fn(Size, &mut Table)),
        ("shards", caches::shards),
        ("status", caches::status),
        ("versions", live::versions),
        ("owners", live::owners),
        ("memory", live::memory),
        ("policies", live::policies),
        ("latency", live::latency),
        ("modules", live::modules),
        ("isolation", isolation::run),
        ("teams", teams::run),
        ("admission", admission::run),
        ("decision", decision::run),
        ("start", offline::start),
        ("plan", offline::plan),
        ("simulate", offline::simulate),
        ("growth", offline::growth),
        ("rules", rules::run),
        ("languages", languages::run),
        ("check", check::run),
        ("mutants", mutants::run),
    ];
    let (filters, mut table) = (
        Vec::from_iter(args.iter().filter(|arg| !arg.starts_with('-'))),
        Table::new(),
    );
    for (_, run) in benchmarks
        .iter()
        .filter(|(name, _)| filters.is_empty() || filters.iter().any(|own| own == name))
    {
        run(size, &mut table);
    }
    std::fs::write(
        trimtab_testkit::profile().join("performance.svg"),
        table.plot(),
    )
    .unwrap();
}
