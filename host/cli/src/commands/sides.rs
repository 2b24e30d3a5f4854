//! The modules on the two sides of `diff`, and of `check --against`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use trimtab_api::Mode;
use trimtab_loader::{Loaded, Loader, Resource, config, enforcement};

use crate::args::{Diff, Modules};
use crate::progress::Spinner;
use crate::render::difference::Setting;
use crate::{installed, modules};

pub struct Sides {
    pub old: Vec<Loaded>,
    /// The old modules in their order, some of them replaced or removed, and then the added ones.
    pub new: Vec<Loaded>,
}

/// A module for the new side.
struct Candidate {
    resource: Resource,
    loaded: Loaded,
}

impl Candidate {
    fn load_all(loader: &Loader, arguments: &[String]) -> Result<Vec<Self>> {
        let _spinner = Spinner::new("loading the new modules");
        let mut candidates = Vec::new();
        for argument in arguments {
            for resource in Resource::find(argument, Path::new(""))? {
                let loaded = loader.load(resource.clone())?;
                candidates.push(Self { resource, loaded });
            }
        }
        Ok(candidates)
    }

    fn is_canary(&self) -> bool {
        let spec = self.loaded.spec();
        spec.canary.is_some() && spec.mode == Mode::Enforce
    }

    /// Whether it takes the place of `old`. A canary runs beside its stable module.
    fn succeeds(&self, old: &Loaded, are_the_only_two: bool) -> bool {
        let own = &self.loaded;
        if self.is_canary() {
            return old.name == own.name;
        }
        are_the_only_two
            || old.name == *own.spec().replaces.as_ref().unwrap_or(&own.name)
            || (self.resource.name.is_none() && old.info.name == own.info.name)
    }
}

impl Sides {
    pub fn load(args: &Diff, loader: &Loader) -> Result<Self> {
        let given = modules::list(&args.modules).modules;
        let names_new_side = !args.against.is_empty() || !args.against_set.is_empty();
        let new_side = match (given.is_empty(), names_new_side) {
            (false, false) => Some(&given),
            (true, _) if !args.against.is_empty() => Some(&args.against),
            _ => None,
        };
        let mut sides = match new_side.filter(|_| args.live.live) {
            Some(arguments) => Self::beside_installed(args, arguments, loader)?,
            None => Self::of_files(&args.modules, &args.against, loader)?,
        };
        config::set_from_flag(&mut sides.new, "--against-set", &args.against_set)?;
        Ok(sides)
    }

    /// The modules of `-m`, and those with each of `against` in its place.
    ///
    /// With a folder, `against` has all the new modules, so an old one that it lacks is removed.
    pub fn of_files(old: &Modules, against: &[String], loader: &Loader) -> Result<Self> {
        let old = modules::load(loader, old)?;
        let candidates = Candidate::load_all(loader, against)?;
        let removes_others = against.iter().any(|argument| is_folder(argument));
        Self::new(old, candidates, removes_others, loader)
    }

    fn beside_installed(args: &Diff, arguments: &[String], loader: &Loader) -> Result<Self> {
        let candidates = Candidate::load_all(loader, arguments)?;
        let mut names = BTreeSet::new();
        for Candidate { loaded, .. } in &candidates {
            names.insert(loaded.spec().replaces.as_deref().unwrap_or(&loaded.name));
        }
        let old = installed::modules(loader, &args.live, &names)?;
        let mut sides = Self::new(old, candidates, false, loader)?;
        config::set_from_flag(&mut sides.new, "--set", &args.modules.settings)?;
        Ok(sides)
    }

    fn new(
        old: Vec<Loaded>,
        candidates: Vec<Candidate>,
        removes_others: bool,
        loader: &Loader,
    ) -> Result<Self> {
        let are_the_only_two = old.len() == 1 && candidates.len() == 1;
        let kept = |old: &Loaded| (!removes_others).then(|| old.clone());
        let mut new = Vec::from_iter(old.iter().map(kept));
        for candidate in candidates {
            let mut olds = old.iter();
            match olds.position(|old| candidate.succeeds(old, are_the_only_two)) {
                Some(index) => {
                    new[index] = Some(loader.load_replacement(&old[index], candidate.resource)?);
                }
                None => new.push(Some(candidate.loaded)),
            }
        }
        let new = Vec::from_iter(new.into_iter().flatten());
        trimtab_loader::check_names(&new)?;
        Ok(Self { old, new })
    }

    /// How the sides differ in whether and where plans are carried out.
    pub fn settings(&self) -> Result<Vec<Setting>> {
        let mut differences = Vec::new();
        for old in &self.old {
            if self.new.iter().all(|new| new.name != old.name) {
                differences.push(Setting {
                    module: old.name.clone(),
                    field: "source",
                    old: old.spec().source.clone(),
                    new: "unset".into(),
                });
            }
        }
        for new in &self.new {
            let mut differ = |field, old: &str, now: &str| {
                differences.push(Setting {
                    module: new.name.clone(),
                    field,
                    old: old.into(),
                    new: now.into(),
                });
            };
            let old = self.old.iter().find(|old| old.name == new.name);
            if old.is_none() {
                differ("source", "unset", &new.spec().source);
            }
            let before = enforcement(&old.map(Loaded::spec).cloned().unwrap_or_default())?;
            // A shadow that names the old module is a trial of its logic, and does not turn it off.
            let is_trial = old.is_some_and(|old| new.spec().replaces.as_ref() == Some(&old.name));
            for (field, now) in enforcement(new.spec())? {
                if before[field] != now && !(is_trial && field == "mode") {
                    differ(field, &before[field], &now);
                }
            }
        }
        Ok(differences)
    }
}

/// A bundled module's name never means a folder.
fn is_folder(argument: &str) -> bool {
    let is_bundled = trimtab_loader::bundled_names().any(|name| name == argument);
    !is_bundled && Path::new(argument).is_dir()
}
