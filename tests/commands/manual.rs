//! What the manual shows is what the commands print. `tests/installed` runs the page on operating.

use trimtab_testkit::{Terminal, commands_in, root};

#[test]
fn the_commands_in_the_manual_work_as_shown() {
    let pages = std::fs::read_dir(root().join("docs"))
        .unwrap()
        .flatten()
        .map(|entry| format!("docs/{}", entry.file_name().display()));
    let pages =
        pages.chain(["README.md".into()]).filter(|page| page.ends_with(".md") && page != "docs/operating.md");
    let mut count = 0;
    for page in pages {
        let mut terminal = Terminal::default();
        count += commands_in(&page).iter().inspect(|command| terminal.confirm(command)).count();
    }
    assert!(count > 0);
}
