//! The SDKs for Go, TypeScript and Python, each through the folder that `trimtab new` makes.

mod examples;
mod installed;
mod metacontroller;
mod sampler;

use std::sync::{Mutex, OnceLock};

use trimtab_testkit::{Language, Project, Trimtab};

/// The components of one language.
struct Built {
    copier: String,
    website: String,
    sampler: String,
    /// It holds the sampler's source and unit tests.
    project: Mutex<Project>,
}

/// Makes a new module, holds it to its own tests and linters, and then builds the others in its folder.
fn built(language: Language) -> Option<&'static Built> {
    static ALL: [OnceLock<Built>; 3] = [const { OnceLock::new() }; 3];
    language.terminal()?;
    Some(ALL[language as usize].get_or_init(|| {
        let mut project = Project::new(language).unwrap();
        project.run("make test", "1 passed, 0 failed");
        project.run("make lint", "");
        let mut build = |folder, world| {
            let path = project.build(folder, world);
            project.run("make lint", "");
            // This fills the compile cache. Otherwise each test that starts now would compile the component.
            Trimtab::new(["inspect", &path]).run();
            path
        };
        Built {
            copier: build("examples/secret-copier", "pure"),
            website: build("examples/website", "pure"),
            sampler: build("tests/languages/sampler", "live"),
            project: Mutex::new(project),
        }
    }))
}

/// Makes a test for each language of each function, which takes the language and its components.
macro_rules! in_each_language {
    ($($test:ident,)*) => {
        $(mod $test {
            use trimtab_testkit::Language;

            fn run(language: Language) {
                if let Some(built) = crate::built(language) {
                    super::$test(language, built);
                }
            }

            #[test]
            fn go() {
                run(Language::Go);
            }

            #[test]
            fn python() {
                run(Language::Python);
            }

            #[test]
            fn typescript() {
                run(Language::TypeScript);
            }
        })*
    };
}
pub(crate) use in_each_language;

#[test]
fn the_python_sdk_passes_the_type_checker() {
    let Some(built) = built(Language::Python) else {
        return;
    };
    let mut project = built.project.lock().unwrap();
    for (world, entry) in [
        ("live", "_component"),
        ("metacontroller", "_metacontroller"),
    ] {
        let bindings = format!(".venv/{world}");
        project.run(
            &format!(".venv/bin/componentize-py -d vendor/wit/json -w {world} bindings {bindings}"),
            "",
        );
        project.run(
            &format!(
                "MYPYPATH={bindings} .venv/bin/mypy --strict --cache-dir=/dev/null --follow-imports=silent \
                 vendor/sdk/trimtab/{{[a-z]*,__init__,_sandbox,{entry}}}.py"
            ),
            "Success",
        );
    }
}
