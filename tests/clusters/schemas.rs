//! The table of built-in kinds.

use serde_json::Value;
use trimtab_model::schema::openapi::Table;
use trimtab_testkit::{ControlPlane, root};

#[test]
#[ignore = "it rewrites a source file; run `make schemas`"]
fn regenerate_the_builtin_table() {
    let plane = ControlPlane::start().expect("it needs a control plane");
    let get = |path: &str| {
        plane
            .kubectl(&["get", "--raw", path], "")
            .parse::<Value>()
            .unwrap()
    };
    let mut table = Table::default();
    for group in get("/openapi/v3")["paths"]
        .as_object()
        .unwrap()
        .keys()
        .filter(|path| path.starts_with("api"))
    {
        table.add(&get(&format!("/openapi/v3/{group}")));
    }
    assert!(table.kinds["apps/v1 Deployment"].status);
    // One entry a line keeps the file small and its diffs readable.
    let lines = |part: Value| {
        let entries = part
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, entry)| format!("{name:?}:{entry}"));
        entries.collect::<Vec<_>>().join(",\n")
    };
    let (kinds, types) = (
        lines(serde_json::json!(table.kinds)),
        lines(serde_json::json!(table.types)),
    );
    let text = format!("{{\"kinds\":{{\n{kinds}\n}},\"types\":{{\n{types}\n}}}}\n");
    std::fs::write(root().join("host/model/src/schema/builtin.json"), text).unwrap();
}
