//! `trimtab plan`.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use trimtab_engine::{Decision, FIRST_DELETES};
use trimtab_loader::{Loader, ModuleSet};
use trimtab_memory::Cluster;
use trimtab_preview::NewChild;

use super::decide::{self, Logs};
use super::setup;
use crate::args::Plan;
use crate::render::junit::{self, Case};
use crate::render::preview::{Piece, Renderer};
use crate::render::sarif::{self, Finding};
use crate::{Verdict, installed, modules, render};

/// What is kept of a decision.
struct Kept {
    piece: Piece,
    logs: Logs,
    new_children: Box<[NewChild]>,
    cases: Vec<Case>,
    findings: Vec<Finding>,
}

pub fn run(args: &Plan, loader: &Loader) -> Result<Verdict> {
    let loaded = modules::load(&installed::loader(loader, &args.live), &args.modules)?;
    let set = ModuleSet::new(&loaded, args.modules.namespace.as_deref())?;
    set.warn_of_missing_grants(&loaded);
    let (mut preview, places) = decide::preview(&set, &args.files, &args.live)?;
    let at_admission = preview.admit_through(&set.modules);
    let engine = preview.engine(set.shadowed());
    render::ending::warn_of_missing(&engine);
    warn_of_refused_manifests(&preview.cluster);

    let renderer = Renderer::new(args.output);
    let keep = |decision: &Arc<Decision>| {
        let record = render::record(decision, args.files.show_secrets);
        let is_refused = decision.steps().iter().any(|own| own.refusal.is_some());
        let has_news = is_refused || decision.violation_count() > 0 || record.has_failed();
        let place = has_news.then(|| places.of(record.object())).flatten();
        let place = place.as_ref();
        // Most objects pass a policy, and would bury the few that do not.
        let shows_pass = args.all || !decision.input.module.manifest.reports_violations;
        Box::new(Kept {
            piece: renderer.piece(&record, place, shows_pass),
            logs: Logs::of(&record),
            new_children: NewChild::all_of(decision),
            cases: match args.junit {
                Some(_) => junit::of_decision(&record, place),
                None => Vec::new(),
            },
            findings: match args.sarif {
                Some(_) => sarif::of_decision(&record, place),
                None => Vec::new(),
            },
        })
    };
    let mut kept = Vec::from_iter(at_admission.iter().map(keep));
    kept.extend(preview.decide_and_keep(engine, &decide::spinner(), keep));

    let pieces: Vec<_> = kept.iter().map(|own| &own.piece).collect();
    warn_of_budgets(&set, &pieces);
    warn_of_idle_policies(&set, &pieces);
    for own in &kept {
        own.logs.log();
    }
    let contests = trimtab_preview::contests(kept.iter().flat_map(|own| &own.new_children));
    for contest in &contests {
        tracing::error!("{contest}");
    }
    let mut out = render::stdout();
    renderer.write(&mut out, &pieces, contests.len())?;
    out.flush()?;

    let has_finding = !contests.is_empty() || pieces.iter().any(|piece| piece.is_finding());
    if let Some(path) = &args.sarif {
        let mut findings = Vec::from_iter(contests.iter().map(sarif::of_contest));
        findings.extend(kept.iter().flat_map(|own| own.findings.clone()));
        setup::write_file(path, sarif::report(findings))?;
    }
    if let Some(path) = &args.junit {
        let mut cases = Vec::from_iter(contests.iter().map(junit::of_contest));
        cases.extend(kept.into_iter().flat_map(|own| own.cases));
        setup::write_file(path, junit::report(&cases))?;
    }
    Ok(Verdict::finding_if(has_finding))
}

/// Warns of each policy that judged no object, which a wrong `-n` or selector can cause.
/// That is no error, since a pull request may have no object of the policy's kind.
fn warn_of_idle_policies(set: &ModuleSet, pieces: &[&Piece]) {
    for module in set
        .modules
        .iter()
        .filter(|own| own.manifest.reports_violations)
    {
        if pieces
            .iter()
            .all(|piece| piece.stable_module != *module.stable_name())
        {
            tracing::warn!("{} has judged no object", module.name);
        }
    }
}

/// `plan` judges by its modules, and someone who gives it a ValidatingAdmissionPolicy may expect more.
fn warn_of_refused_manifests(cluster: &Cluster) {
    if cluster
        .admission()
        .without_modules()
        .is_idle(cluster.objects())
    {
        return;
    }
    for object in cluster.objects().iter() {
        if let Some(refusal) = cluster.refusal_by_policies(object) {
            let key = object.key();
            tracing::warn!(
                "{key} could not be created: {refusal}; to have `plan` judge each object by that policy, \
                 make it a module with `trimtab new --from`"
            );
            return;
        }
    }
}

fn warn_of_budgets(set: &ModuleSet, pieces: &[&Piece]) {
    for module in &set.modules {
        let own = pieces
            .iter()
            .filter(|piece| piece.stable_module == module.name);
        let deletes: usize = own.map(|piece| piece.deletions.len()).sum();
        match module.delete_budget {
            Some(budget) if deletes > budget.count => tracing::warn!(
                "{}: its deleteBudget is {}, so of these {deletes} deletes some would wait for a release",
                module.name,
                budget.count
            ),
            None if deletes > FIRST_DELETES => tracing::warn!(
                "{}: a new or changed spec with no deleteBudget deletes {FIRST_DELETES} objects, \
                 so of these {deletes} deletes some would wait for a release",
                module.name
            ),
            _ => {}
        }
    }
}
