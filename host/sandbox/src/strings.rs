//! The short strings of a component, from which `check` guesses the values that a module looks for.

use wasmparser::{DataKind, FunctionBody, Operator, Parser, Payload};

/// A longer string is no name, key or value of an enum.
const MAX_BYTES: usize = 63;

/// First the strings that its code names by address and length, in the order of that code. Then the words of its data,
/// where an interpreter keeps a module's source. It gives what it has found if the component is damaged.
pub fn strings(component: &[u8]) -> Vec<String> {
    let mut literals = Vec::new();
    let mut words = Vec::new();
    // A core module's data follows its code.
    let mut bodies = Vec::new();
    let mut segments = Vec::new();
    for payload in Parser::new(0).parse_all(component).map_while(Result::ok) {
        match payload {
            Payload::CodeSectionEntry(body) => bodies.push(body),
            Payload::DataSection(section) => {
                for data in section.into_iter().map_while(Result::ok) {
                    let parts = data.data.split(|byte| !is_of_a_word(*byte));
                    words.extend(parts.filter_map(word));
                    if let DataKind::Active { offset_expr, .. } = data.kind
                        && let Ok(operator) = offset_expr.get_operators_reader().read()
                    {
                        segments.extend(constant(&operator).map(|start| (start, data.data)));
                    }
                }
            }
            Payload::End(_) => {
                segments.sort_by_key(|(start, _)| *start);
                for body in bodies.drain(..) {
                    literals.extend(literals_of(&body, &segments));
                }
                segments.clear();
            }
            _ => {}
        }
    }
    literals.append(&mut words);
    literals
}

/// Two constants in a row that are the address and the length of a word.
fn literals_of(body: &FunctionBody<'_>, segments: &[(usize, &[u8])]) -> Vec<String> {
    let operators = body.get_operators_reader().into_iter().flatten();
    let mut constants = Vec::new();
    let mut last = None;
    for operator in operators.map_while(Result::ok) {
        // Go adds an offset to its stack pointer between the two.
        constants.extend(last.filter(|_| operator != Operator::I64Add));
        last = constant(&operator);
    }
    let at = |address: usize, length: usize| {
        let index = segments.partition_point(|(start, _)| *start <= address);
        let (start, data) = segments.get(index.checked_sub(1)?)?;
        word(data.get(address - start..)?.get(..length)?)
    };
    let pairs = constants.windows(2);
    pairs
        .filter_map(|pair| at(pair[0], pair[1]).or_else(|| at(pair[1], pair[0])))
        .collect()
}

fn constant(operator: &Operator<'_>) -> Option<usize> {
    match operator {
        Operator::I32Const { value } => (*value).try_into().ok(),
        Operator::I64Const { value } => (*value).try_into().ok(),
        _ => None,
    }
}

fn is_of_a_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_./".contains(&byte)
}

/// In source code, a field's key follows the last dot of a path. The key of a label keeps its domain.
fn word(bytes: &[u8]) -> Option<String> {
    let is_word = (2..=MAX_BYTES).contains(&bytes.len()) && bytes.iter().copied().all(is_of_a_word);
    let text = str::from_utf8(is_word.then_some(bytes)?).ok()?;
    let is_path = !text.contains('/') && !text.contains(|letter: char| letter.is_ascii_digit());
    let text = text.rsplit('.').next().filter(|_| is_path).unwrap_or(text);
    (!text.is_empty()).then(|| text.into())
}
