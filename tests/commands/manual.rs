//! What the manual shows is what the commands print. `tests/installed` runs the pages that need a cluster.

use trimtab_testkit::{Scratch, Terminal, Trimtab, commands_in, documents, example, root};

/// The README and the pages under `docs`, by their paths from the top of the repository.
fn pages() -> Vec<String> {
    let mut pages = vec!["README.md".to_owned()];
    for entry in std::fs::read_dir(root().join("docs")).unwrap() {
        let page = format!("docs/{}", entry.unwrap().file_name().display());
        if page.ends_with(".md") {
            pages.push(page);
        }
    }
    pages
}

fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// Each code block of some Markdown, as what follows its opening fence, and its lines.
fn code_blocks(markdown: &str) -> Vec<(&str, &str)> {
    let insides = markdown.split("```").skip(1).step_by(2);
    insides
        .map(|inside| inside.split_once('\n').unwrap())
        .collect()
}

fn without_indentation(text: &str) -> String {
    Vec::from_iter(text.lines().map(str::trim_start)).join("\n")
}

#[test]
fn the_commands_in_the_manual_work_as_shown() {
    let mut count = 0;
    for page in pages() {
        let live = ["gitops", "installing", "operating", "swapping", "teams"];
        if live.iter().any(|name| page == format!("docs/{name}.md")) {
            continue;
        }
        let mut terminal = Terminal::default();
        // A new module's dependencies take minutes to build, so they are kept for the next run.
        let kept = concat!(env!("CARGO_TARGET_TMPDIR"), "/new-module");
        terminal.env("CARGO_BUILD_BUILD_DIR", kept);
        terminal.env("CARGO_PROFILE_DEV_DEBUG", "false");
        terminal.env("CARGO_INCREMENTAL", "0");
        for command in commands_in(&page) {
            terminal.reproduce(&command);
            count += 1;
        }
    }
    assert!(count > 10);
}

/// A block that is marked `file=PATH` is that whole file, and one that is marked `from=PATH` is a part of it.
#[test]
fn the_code_in_the_manual_is_that_of_real_files() {
    let mut whole_files = Vec::new();
    for page in pages() {
        for (info, code) in code_blocks(&read(&page)) {
            if let Some((_, path)) = info.split_once(" file=") {
                assert_eq!(code, read(path), "{page} differs from {path}");
                whole_files.push(path.to_owned());
            } else if let Some((_, path)) = info.split_once(" from=") {
                let source = without_indentation(&read(path));
                assert!(
                    source.contains(&without_indentation(code)),
                    "{page} has code that is not in {path}:\n{code}"
                );
            }
        }
    }
    assert!(whole_files.contains(&"examples/expose/module.rs".to_owned()));
}

#[test]
fn each_bundled_modules_smallest_config_works_on_its_example() {
    let page = read("docs/modules.md");
    let scratch = Scratch::default();
    let names = trimtab_bundled::MODULES.iter().map(|(name, _)| *name);
    for name in names.filter(|name| *name != "rules") {
        let (_, section) = page
            .split_once(&format!("\n## {name}\n"))
            .unwrap_or_else(|| panic!("{name} has no section"));
        let (_, config) = code_blocks(section)[0];
        let source = &documents(config)[0]["spec"]["source"];
        assert_eq!(*source, format!("builtin:{name}"));

        let module = scratch.file("module.yaml", config);
        let input = ["--now", crate::NOW, "-f", &example(name), "-m", &module];
        // `Plan:` stands only before a plan that changes something.
        let plan = Trimtab::new(["plan"]).args(input).run();
        plan.exits(0).prints("Plan:");
        // A module that cannot do its work says so in a condition, which brings a warning.
        let simulation = Trimtab::new(["simulate"]).args(input).run().exits(0);
        assert_eq!(simulation.stderr, "", "{name}");
    }
}

/// `UPDATE=1` draws the picture again.
#[test]
fn the_picture_is_real_output() {
    let args = [
        "plan",
        "--now",
        crate::NOW,
        "-f",
        "examples/version-annotation",
        "-m",
        "version-annotation",
    ];
    let output = Trimtab::new(args)
        .folder(root())
        .env("CLICOLOR_FORCE", "1")
        .run()
        .exits(0)
        .stdout;
    let picture = anstyle_svg::Term::new()
        .render_svg(&format!("$ trimtab plan {}\n{output}", args[3..].join(" ")));
    let path = root().join("docs/plan.svg");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, &picture).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), picture);
}
