//! How many small faulty changes `check` finds, and whether it lets harmless ones pass.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use trimtab_testkit::{Language, Project, Scratch, Trimtab, documents, example, root};

use crate::Size;
use crate::table::Table;

const PATTERNS: &str = "guests/sdk/src/patterns/";

pub fn run(_: Size, table: &mut Table) {
    let mut workshop = Workshop::new();
    for (what, list) in [
        (
            "Faults in the bundled modules",
            include_str!("mutants.yaml"),
        ),
        ("Held-out faults", include_str!("held_out.yaml")),
    ] {
        let mut verdicts = Vec::new();
        for entry in entries(list).iter().filter(|own| own["harmless"].is_null()) {
            let change = workshop.make(entry);
            let found = [change.fails_alone(), change.differs()];
            eprintln!(
                "{}: {}: alone and against: {found:?}",
                entry["file"], entry["fault"]
            );
            verdicts.push(found);
        }
        for (way, how) in ["with no scenario", "with `--against`"]
            .into_iter()
            .enumerate()
        {
            let count = verdicts.iter().filter(|found| found[way]).count();
            table.share(
                &format!("{what} that `check` finds {how}"),
                count,
                verdicts.len(),
            );
        }
    }

    let refactorings = entries(include_str!("refactorings.yaml"));
    let alarms = refactorings
        .iter()
        .filter(|own| workshop.make(own).differs());
    let name = "Harmless refactorings for which `--against` finds a difference";
    table.share(name, alarms.count(), refactorings.len());
}

fn entries(list: &str) -> Vec<Value> {
    serde_json::from_value(documents(list).remove(0)).unwrap()
}

/// An example's module before and after a change, and its samples.
struct Change {
    old: String,
    new: String,
    files: Vec<String>,
}

impl Change {
    fn fails_alone(&self) -> bool {
        self.check(&["-m", &self.new], "FAIL ")
    }

    /// The default run starts with the stories without faults, so what those find needs no longer wait.
    fn differs(&self) -> bool {
        let sides = ["-m", &self.old, "--against", &self.new];
        self.check(&[&sides[..], &["--depth=0"]].concat(), "DIFF ") || self.check(&sides, "DIFF ")
    }

    fn check(&self, modules: &[&str], verdict: &str) -> bool {
        let saved = Scratch::default();
        let files = self.files.iter().flat_map(|file| ["-f", file]);
        let check = Trimtab::new(["check"]).args(modules).args(files);
        let output = check.folder(saved.path("")).run();
        let is_found = output.stdout.contains(verdict);
        output.exits(is_found.into());
        is_found
    }
}

/// A copy of the repository, and a project in each language, in which to build the changes.
struct Workshop {
    copy: Scratch,
    projects: BTreeMap<&'static str, Project>,
}

impl Workshop {
    fn new() -> Self {
        let copy = Scratch::default();
        let copying = format!(
            "tar -c Cargo.* examples guests host tests wit | tar -x -C '{}'",
            copy.path("")
        );
        succeeds(
            Command::new("sh")
                .args(["-c", &copying])
                .current_dir(root()),
        );
        Self {
            copy,
            projects: BTreeMap::new(),
        }
    }

    fn make(&mut self, entry: &Value) -> Change {
        let [file, old, new] = ["file", "old", "new"].map(|key| entry[key].as_str().unwrap());
        let path = self.copy.path(file);
        let source = fs::read_to_string(&path).unwrap();
        assert_eq!(source.matches(old).count(), 1, "{file}: {old}");
        let name = match file.strip_prefix(PATTERNS) {
            Some(rest) => rest.split(['/', '.']).next().unwrap().replace('_', "-"),
            None => file["examples/".len()..file.rfind('/').unwrap()].to_owned(),
        };

        let old_module = match language_of(file) {
            Some(language) => self.unchanged(language, &name),
            None => example(&format!("{name}/module.yaml")),
        };
        fs::write(&path, source.replace(old, new)).unwrap();
        let new_module = match language_of(file) {
            Some(language) => self.in_language(language, &name, "new"),
            None if file.starts_with(PATTERNS) => self.bundled(&name),
            None => self.copy.file("new/module.yaml", fs::read(&path).unwrap()),
        };
        fs::write(&path, source).unwrap();
        Change {
            old: old_module,
            new: new_module,
            files: self.samples(&name),
        }
    }

    /// Only the Rust module of an example carries its CRD.
    fn samples(&self, name: &str) -> Vec<String> {
        let mut files =
            Vec::from(["crd", "state"].map(|own| example(&format!("{name}/{own}.yaml"))));
        files.retain(|file| fs::exists(file).unwrap());
        if name == "website" {
            let inspect = Trimtab::new(["inspect", "--crds", &example("website/module.yaml")]);
            files.push(self.copy.file("crd.yaml", inspect.run().exits(0).stdout));
        }
        files
    }

    /// Each is built once.
    fn unchanged(&mut self, language: Language, name: &str) -> String {
        let side = format!("old/{}/{name}", language.name());
        let module = self.copy.path(&format!("{side}/module.yaml"));
        if fs::exists(&module).unwrap() {
            return module;
        }
        self.in_language(language, name, &side)
    }

    /// Builds the example as the copy has it, and gives a ReconcileModule for that in the folder `side`.
    fn in_language(&mut self, language: Language, name: &str, side: &str) -> String {
        let project = self.projects.entry(language.name());
        let project = project.or_insert_with(|| Project::new(language).expect("it is installed"));
        let component = project.build(&self.copy.path(&format!("examples/{name}")), "pure");
        self.copy
            .file(&format!("{side}/{name}.wasm"), fs::read(component).unwrap());
        let module = fs::read(example(&format!("{name}/module.yaml"))).unwrap();
        self.copy.file(&format!("{side}/module.yaml"), module)
    }

    /// Builds the bundled module as the copy has it, and gives its example's ReconcileModule with that.
    fn bundled(&self, name: &str) -> String {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(self.copy.path(""));
        cargo.args([
            "build",
            "--locked",
            "--target=wasm32-wasip2",
            "--target-dir=target",
            "-p",
            name,
        ]);
        cargo.envs([
            ("CARGO_INCREMENTAL", "1"),
            ("CARGO_PROFILE_DEV_DEBUG", "false"),
            ("CARGO_PROFILE_DEV_OPT_LEVEL", "1"),
        ]);
        succeeds(&mut cargo);

        let built = format!(
            "../target/wasm32-wasip2/debug/{}.wasm",
            name.replace('-', "_")
        );
        let text = fs::read_to_string(example(&format!("{name}/module.yaml"))).unwrap();
        let text = text.replace(&format!("builtin:{name}"), &built);
        self.copy.file("new/module.yaml", text)
    }
}

fn language_of(file: &str) -> Option<Language> {
    let name = Path::new(file).file_name()?;
    let mut languages = [Language::Go, Language::TypeScript, Language::Python].into_iter();
    languages.find(|language| name == language.files()[0])
}

fn succeeds(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
