//! Compiles a CRD's patterns and rules when a value first meets them, and warns of those that it cannot.
//!
//! One command may read the same CRD many times: `test` for each scenario, and `check` for each run in
//! which a request creates it. So what is compiled, and what was warned of, is kept for the whole process.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use trimtab_cel::Program;
use trimtab_cel::pattern::Pattern;

use super::error::Path;

/// What each source text compiled to, or why it did not.
struct Cache<T>(Mutex<BTreeMap<String, Compiled<T>>>);

type Compiled<T> = Arc<Result<T, String>>;

impl<T> Cache<T> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn get(&self, source: &str, compile: impl FnOnce() -> Result<T, String>) -> Compiled<T> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries
            .entry(source.into())
            .or_insert_with(|| Arc::new(compile()))
            .clone()
    }
}

/// A schema's `pattern`.
#[derive(Debug)]
pub(crate) struct LazyPattern {
    source: String,
    compiled: OnceLock<Compiled<Pattern>>,
}

impl LazyPattern {
    pub fn new(source: String) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    pub(super) fn source(&self) -> &str {
        &self.source
    }

    /// Whether `text`, which stands at `path`, is known not to match.
    pub(super) fn rejects(&self, text: &str, path: Path<'_>) -> bool {
        static PATTERNS: Cache<Pattern> = Cache::new();
        let compile = || Pattern::new(&self.source).map_err(|error| error.to_string());
        let compiled = self
            .compiled
            .get_or_init(|| PATTERNS.get(&self.source, compile));
        match &**compiled {
            Ok(pattern) => !pattern.is_match(text),
            Err(cause) => {
                warn_unchecked("pattern", &self.source, path, cause);
                false
            }
        }
    }
}

/// A rule's CEL expression, or that of its message.
#[derive(Debug)]
pub(crate) struct LazyProgram {
    source: String,
    compiled: OnceLock<Compiled<Program>>,
}

impl LazyProgram {
    pub fn new(source: String) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    pub(super) fn source(&self) -> &str {
        &self.source
    }

    /// None if it does not compile. The warning then calls it the `what` for `path`.
    pub(super) fn get(&self, what: &str, path: Path<'_>) -> Option<&Program> {
        static PROGRAMS: Cache<Program> = Cache::new();
        let compile = || {
            Program::compile(&self.source, &["self", "oldSelf"]).map_err(|error| error.to_string())
        };
        let compiled = self
            .compiled
            .get_or_init(|| PROGRAMS.get(&self.source, compile));
        match &**compiled {
            Ok(program) => Some(program),
            Err(cause) => {
                warn_unchecked(what, &self.source, path, cause);
                None
            }
        }
    }
}

/// Says, once for each `source`, that values pass here which the server might refuse.
pub(super) fn warn_unchecked(what: &str, source: &str, path: Path<'_>, cause: &str) {
    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let is_first = WARNED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(source.into());
    if !is_first {
        return;
    }
    let field = if matches!(path, Path::Root) {
        "its objects".into()
    } else {
        path.to_string()
    };
    let source = one_line(source);
    let cause = one_line(cause);
    tracing::warn!(
        "a CRD's {what} for {field} cannot be evaluated, and is not checked: `{source}`: {cause}"
    );
}

fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
