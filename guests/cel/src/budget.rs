//! What evaluations may cost.
//!
//! The unit is close to the API server's: about one for each variable, field, call or list item.
//! Whatever takes time or memory in proportion to a value is paid for before it is done.

use super::{Error, Value};

/// Costs are counted in hundredths, so that a byte can have one.
const UNIT: u64 = 100;

/// How deep lists, maps and optionals may nest. Comparing and dropping them recurses.
const MAX_DEPTH: u32 = 200;

/// A list may hold one value many times at little cost, so its size needs a limit of its own.
const MAX_SIZE: u64 = 10_000_000;

/// A limit on the cost of each evaluation, and on that of all of them together.
#[derive(Clone, Debug)]
pub struct Budget {
    each: u64,
    left: u64,
}

impl Default for Budget {
    /// What the API server gives the rules of one object.
    fn default() -> Self {
        Self::new(1_000_000, 10_000_000)
    }
}

impl Budget {
    /// Lets one evaluation cost `each`, and all of them `total`.
    pub fn new(each: u64, total: u64) -> Self {
        Self {
            each: each.saturating_mul(UNIT),
            left: total.saturating_mul(UNIT),
        }
    }

    /// What is left of the total.
    pub fn remaining(&self) -> u64 {
        self.left / UNIT
    }

    pub(crate) fn start(&self) -> Meter {
        let exceeded = if self.left < self.each {
            Error::BudgetSpent
        } else {
            Error::CostLimit
        };
        Meter {
            spent: 0,
            limit: self.each.min(self.left),
            exceeded,
        }
    }

    pub(crate) fn settle(&mut self, meter: &Meter) {
        self.left -= meter.spent.min(meter.limit);
    }
}

/// Counts the cost of one evaluation.
pub(crate) struct Meter {
    spent: u64,
    limit: u64,
    exceeded: Error,
}

impl Meter {
    fn spend(&mut self, hundredths: u64) -> Result<(), Error> {
        self.spent = self.spent.saturating_add(hundredths);
        if self.spent > self.limit {
            Err(self.exceeded.clone())
        } else {
            Ok(())
        }
    }

    /// Pays for steps of evaluation, or for the items of a new list.
    pub fn steps(&mut self, count: usize) -> Result<(), Error> {
        self.spend((count as u64).saturating_mul(UNIT))
    }

    /// Pays for comparing values of this size, or for anything else that is a tenth of a step.
    pub fn compare(&mut self, size: u64) -> Result<(), Error> {
        self.spend(size.saturating_mul(UNIT / 10))
    }

    /// Pays for making, or parsing, this much text.
    pub fn write(&mut self, bytes: usize) -> Result<(), Error> {
        self.compare(bytes as u64)
    }

    /// Pays for scanning this much text.
    pub fn read(&mut self, bytes: usize) -> Result<(), Error> {
        self.spend(bytes as u64)
    }
}

/// How large and how deep a value is. A list or a map keeps its own, so asking takes no time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    /// One for each value in it, and one for each ten bytes of text.
    pub size: u64,
    depth: u32,
}

impl Extent {
    pub fn of_text(bytes: usize) -> Self {
        Self {
            size: 1 + bytes as u64 / 10,
            depth: 0,
        }
    }

    pub fn around(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self { size: 1, depth: 1 };
        for part in parts {
            whole.size = whole.size.saturating_add(part.size);
            whole.depth = whole.depth.max(part.depth + 1);
        }
        whole
    }
}

/// Gives back a value that an expression made, unless it is too large or too deep.
pub(crate) fn bounded(value: Value) -> Result<Value, Error> {
    let extent = value.extent();
    if extent.depth > MAX_DEPTH {
        return Err(Error::plain("a value is nested too deeply"));
    }
    if extent.size > MAX_SIZE {
        return Err(Error::plain("a value is too large"));
    }
    Ok(value)
}
