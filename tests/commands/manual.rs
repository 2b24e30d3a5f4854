//! What the manual shows is what the commands print.

use trimtab_testkit::{Trimtab, root};

/// Each `console` block holds commands that start with `$ `, and their output. `…` skips lines.
#[test]
fn the_output_in_the_manual_is_real() {
    let pages = std::fs::read_dir(root().join("docs")).unwrap().flatten().map(|entry| entry.path());
    let mut checked = 0;
    for page in
        pages.chain([root().join("README.md")]).filter(|page| page.extension().is_some_and(|e| e == "md"))
    {
        let text = std::fs::read_to_string(&page).unwrap();
        let blocks = text.split("```console").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        for session in blocks.flat_map(|block| block.split("\n$ trimtab ").skip(1)) {
            let (command, shown) = session.split_once('\n').unwrap_or((session, ""));
            let output = Trimtab::new(command.split_whitespace()).folder(root()).run();
            assert_ne!(output.code, Some(2), "{}: {command}: {}", page.display(), output.stderr);
            let mut rest = output.stdout.as_str();
            for part in shown.split("…\n").map(str::trim) {
                let found = rest.split_once(part);
                rest = found
                    .unwrap_or_else(|| panic!("{}: no\n{part}\nin\n{}", page.display(), output.stdout))
                    .1;
            }
            checked += 1;
        }
    }
    assert!(checked > 0);
}
