//! `--html`, in a real browser.

use serde_json::json;
use trimtab_testkit::{Browser, Scratch, Trimtab, example};

use crate::unruly;

#[test]
fn the_story_shows_without_a_click_and_a_click_adds_the_diff_as_text() {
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
    let replay = Trimtab::new(["replay", &journal]);
    let history = Trimtab::new(["history", "--journal", &journal]);
    for command in [simulate, replay, history] {
        command.args(["--html", &page]).run().exits(0);
        browser.open(&page);
        assert_eq!(
            browser.texts("article h3"),
            ["ConfigMap default/a", "ConfigMap default/b"]
        );
        let step = &browser.texts(".step")[0];
        for part in [
            "00:00:00",
            "unruly",
            "echoing",
            "changed ConfigMap default/a",
        ] {
            assert!(step.contains(part), "{step}");
        }
        assert_eq!(browser.texts("details pre"), ["", ""]);
        browser.click("summary");
        assert_eq!(
            browser.texts("details pre"),
            [format!("+ data.result: \"{markup}\""), String::new()]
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
        let failure = &browser.texts("h2 + .failure")[0];
        for part in [
            "an App starts one Job",
            "is cleaned up",
            "no Job has this hash",
        ] {
            assert!(failure.contains(part), "{failure}");
        }
        assert_eq!(browser.texts("article h3"), ["App default/web"]);
        assert!(browser.texts("article .lane")[1].starts_with("Job default/web-"));
    }
}
