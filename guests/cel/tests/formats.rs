//! Holds the string formats to the table in `formats.txt`.

use trimtab_cel::formats;

#[test]
fn each_text_is_valid_or_not_as_the_table_says() {
    let lines = include_str!("formats.txt").lines();
    let cases = Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with('#')));
    assert!(cases.len() > 100);

    let mut wrong = Vec::new();
    for line in cases {
        let (expected, rest) = line.split_once(' ').unwrap();
        let rest = rest.trim_start();
        let (format, text) = rest.split_once(' ').unwrap_or((rest, ""));
        if formats::is_valid(format, text).unwrap_or(true) != (expected == "valid") {
            wrong.push(line);
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_format_that_the_server_ignores_has_no_answer() {
    assert_eq!(formats::is_valid("int32", "a"), None);
}
