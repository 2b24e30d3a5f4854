//! A module's digest does not depend on where it was built.

#[test]
fn no_bundled_module_names_a_folder_of_its_builder() {
    let root = trimtab_testkit::root().canonicalize().unwrap();
    for (name, bytes) in trimtab_bundled::MODULES {
        let text = String::from_utf8_lossy(bytes);
        assert!(text.contains("/crates/serde_json-"), "{name}");
        for path in ["/registry/src/", "/rustlib/", root.to_str().unwrap()] {
            assert!(!text.contains(path), "{name} has {path}");
        }
    }
}
