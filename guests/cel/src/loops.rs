//! Evaluates the macros that go through a list or a map.

use std::collections::BTreeMap;

use super::budget::bounded;
use super::eval::{ALLOCATION, Evaluated, Evaluator};
use super::tree::{Loop, LoopKind};
use super::{Error, Key, Map, Value, library};

/// The indexes or keys of a range, each with its value.
type Entries<'v> = Box<dyn Iterator<Item = (Value, &'v Value)> + 'v>;

pub fn run(evaluator: &mut Evaluator<'_>, each: &Loop) -> Evaluated {
    let range = evaluator.evaluate(&each.range)?;
    let entries: Entries<'_> = match &range {
        Value::List(items) => Box::new((0..).map(Value::Int).zip(items.iter())),
        Value::Map(map) if each.kind != LoopKind::SortBy => {
            Box::new(map.iter().map(|(key, value)| (key.into(), value)))
        }
        other => return Err(Error::no_overload("a macro's range", [other])),
    };
    let mut pass = Pass {
        evaluator,
        each,
        is_map: matches!(range, Value::Map(_)),
    };
    match each.kind {
        LoopKind::All => pass.search(entries, false),
        LoopKind::Exists => pass.search(entries, true),
        LoopKind::ExistsOne => pass.exists_one(entries),
        LoopKind::List => pass.list(entries),
        LoopKind::Map | LoopKind::Entries => pass.map(entries),
        LoopKind::SortBy => pass.sort_by(entries),
    }
}

struct Pass<'p, 'a> {
    evaluator: &'p mut Evaluator<'a>,
    each: &'p Loop,
    is_map: bool,
}

impl Pass<'_, '_> {
    /// The body's value for one entry, or none if the filter leaves that entry out.
    fn visit(&mut self, key: &Value, value: &Value) -> Result<Option<Value>, Error> {
        self.evaluator.meter.steps(1)?;
        let outer = self.evaluator.locals.len();
        if self.each.has_two_variables || self.is_map {
            self.evaluator.locals.push(Ok(key.clone()));
        }
        if self.each.has_two_variables || !self.is_map {
            self.evaluator.locals.push(Ok(value.clone()));
        }
        let result = self.filtered_body();
        self.evaluator.locals.truncate(outer);
        result
    }

    fn filtered_body(&mut self) -> Result<Option<Value>, Error> {
        if let Some(filter) = &self.each.filter
            && !self.evaluator.test("a macro's condition", filter)?
        {
            return Ok(None);
        }
        self.evaluator.evaluate(&self.each.body).map(Some)
    }

    fn test(&mut self, key: &Value, value: &Value) -> Result<bool, Error> {
        match self.visit(key, value)? {
            Some(Value::Bool(holds)) => Ok(holds),
            other => Err(Error::no_overload("a macro's condition", &other)),
        }
    }

    /// `all` and `exists`. One decisive entry outweighs the errors of the others.
    fn search(&mut self, entries: Entries<'_>, decisive: bool) -> Evaluated {
        let mut failure = None;
        for (key, value) in entries {
            match self.test(&key, value) {
                Ok(holds) if holds == decisive => return Ok(decisive.into()),
                Ok(_) => {}
                Err(error) => self.evaluator.defer(error, &mut failure)?,
            }
        }
        failure.map_or(Ok((!decisive).into()), Err)
    }

    fn exists_one(&mut self, entries: Entries<'_>) -> Evaluated {
        let mut count = 0;
        for (key, value) in entries {
            if self.test(&key, value)? {
                count += 1;
            }
        }
        Ok((count == 1).into())
    }

    fn list(&mut self, entries: Entries<'_>) -> Evaluated {
        self.evaluator.meter.steps(ALLOCATION)?;
        let mut items = Vec::new();
        for (key, value) in entries {
            items.extend(self.visit(&key, value)?);
        }
        bounded(items.into())
    }

    fn map(&mut self, entries: Entries<'_>) -> Evaluated {
        self.evaluator.meter.steps(ALLOCATION)?;
        let mut pairs = BTreeMap::new();
        for (key, value) in entries {
            match self.visit(&key, value)? {
                None => {}
                Some(result) if self.each.kind == LoopKind::Map => {
                    self.insert(&mut pairs, &key, &result)?
                }
                Some(Value::Map(result)) => {
                    for (key, value) in result.iter() {
                        self.insert(&mut pairs, &key.into(), value)?;
                    }
                }
                Some(other) => return Err(Error::no_overload("transformMapEntry", [&other])),
            }
        }
        bounded(Map::from_iter(pairs).into())
    }

    fn insert(
        &mut self,
        pairs: &mut BTreeMap<Key, Value>,
        key: &Value,
        value: &Value,
    ) -> Result<(), Error> {
        self.evaluator.meter.steps(2)?;
        self.evaluator.meter.compare(key.size())?;
        let key =
            Key::of(key).ok_or_else(|| Error::detailed("unsupported key type", key.type_name()))?;
        if pairs.contains_key(&key) {
            return Err(Error::detailed(
                "insert failed: key already exists",
                &key.to_string(),
            ));
        }
        pairs.insert(key, value.clone());
        Ok(())
    }

    fn sort_by(&mut self, entries: Entries<'_>) -> Evaluated {
        let mut keyed = Vec::new();
        for (index, item) in entries {
            if let Some(key) = self.visit(&index, item)? {
                keyed.push((key, item.clone()));
            }
        }
        library::sorted_by_key(keyed, self.evaluator.meter)
    }
}
