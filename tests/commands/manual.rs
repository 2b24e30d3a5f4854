//! What the manual shows is what the commands print. `tests/installed` runs the page on operating.

use trimtab_testkit::{Terminal, Trimtab, commands_in, root};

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

#[test]
fn the_commands_in_the_manual_work_as_shown() {
    let mut count = 0;
    for page in pages() {
        if page == "docs/operating.md" {
            continue;
        }
        let mut terminal = Terminal::default();
        for command in commands_in(&page) {
            terminal.reproduce(&command);
            count += 1;
        }
    }
    assert!(count > 10);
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
