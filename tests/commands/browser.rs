//! `--html`, in a real browser.

use serde_json::json;
use trimtab_testkit::{Browser, Scratch, Trimtab, example};

use crate::unruly;

#[test]
fn a_click_on_a_mark_shows_the_reason_and_the_diff_as_text() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let scratch = Scratch::default();
    let (page, journal, markup) = (
        scratch.path("page.html"),
        scratch.path("journal"),
        "</pre><img src=x onerror=alert(1)><b>&amp;",
    );
    let map = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"act": "echo", "value": markup}});
    let simulate =
        unruly(&scratch, "simulate", &[map("a"), map("b")]).args(["--journal", &journal]);
    for command in [simulate, Trimtab::new(["replay", &journal])] {
        command.args(["--html", &page]).run().exits(0);
        browser.open(&page);
        assert_eq!(
            browser.texts(".lane .name"),
            ["ConfigMap default/a", "ConfigMap default/b"]
        );
        assert_eq!(browser.texts("aside"), ["", ""]);
        browser.click(".mark");
        let shown = browser.texts("aside");
        assert!(
            shown[0].contains("echoing")
                && shown[0].contains(&format!("+ data.result: \"{markup}\""))
                && shown[1].is_empty(),
            "{shown:?}"
        );
        assert!(browser.texts("img, b, script, link").is_empty());
    }

    Trimtab::new(["check", &example("naive/job-hash.yaml"), "--html", &page])
        .folder(scratch.path(""))
        .run()
        .exits(1);
    Trimtab::new(["test", "job-hash.failure.yaml", "--html", "test.html"])
        .folder(scratch.path(""))
        .run()
        .exits(1);
    for page in [page, scratch.path("test.html")] {
        browser.open(&page);
        browser.click(".mark.fault");
        assert!(browser.texts("aside:target")[0].contains("is cleaned up"));
        assert!(browser.texts(".failure")[0].contains("an App starts one Job"));
    }
}
