//! Which expressions can be checked one key at a time.

use trimtab_cel::Program;

#[test]
fn only_all_over_a_variable_that_reads_under_its_own_key() {
    for (text, is_alone) in [
        ("A.all(k, A[k] == B[k])", true),
        (
            "A.all(k, v, k in B && v.items.all(item, item in A[k].allowed))",
            true,
        ),
        ("A.all(k, A[k] == A['first'])", false),
        ("A.all(k, A[A[k].next] > 0)", false),
        ("A.all(k, size(B) > 0)", false),
        ("A.all(k, B.exists(other, other == k))", false),
        ("A.all(k, A[k].links.all(k, k in B))", false),
        ("A.exists(k, A[k] > 0)", false),
        ("A.all(k, A[k] > 0) || size(B) == 1", false),
    ] {
        let program = Program::compile(text, &["A", "B"]).unwrap();
        assert_eq!(program.tests_each_key_alone(), is_alone, "{text}");
    }
}
