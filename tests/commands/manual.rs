//! What the manual shows is what the commands print. `tests/installed` runs the page on operating.

use trimtab_testkit::{Terminal, Trimtab, commands_in, root};

#[test]
fn the_commands_in_the_manual_work_as_shown() {
    let pages = std::fs::read_dir(root().join("docs"))
        .unwrap()
        .flatten()
        .map(|entry| format!("docs/{}", entry.file_name().display()));
    let pages = pages
        .chain(["README.md".into()])
        .filter(|page| page.ends_with(".md") && page != "docs/operating.md");
    let mut count = 0;
    for page in pages {
        let mut terminal = Terminal::default();
        count += commands_in(&page)
            .iter()
            .inspect(|command| terminal.confirm(command))
            .count();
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
    std::env::var_os("UPDATE").inspect(|_| std::fs::write(&path, &picture).unwrap());
    assert_eq!(std::fs::read_to_string(path).unwrap(), picture);
}
