//! Turns a guest's standard output and error into lines, and keeps the last ones for a crash report.

use std::collections::VecDeque;

use trimtab_conventions::status::whole_words;

const MAX_LINE_BYTES: usize = 8 << 10;
const LAST_LINES: usize = 12;

const GO_LIBRARIES: [&str; 3] = ["runtime/", "internal/", "trimtab.dev/sdk"];

/// Whether `line` starts the report of a crash of Go's runtime.
pub(crate) fn starts_crash(line: &str) -> bool {
    line.starts_with("panic: ") || line.starts_with("fatal error: ")
}

#[derive(Default)]
pub(crate) struct Output {
    /// The unfinished line of standard output, and of standard error.
    partial: [Vec<u8>; 2],
    /// Kept apart from the log, whose cap a module may have used up before it panics.
    last_errors: VecDeque<String>,
}

impl Output {
    pub fn write(&mut self, stderr: bool, bytes: &[u8], mut emit: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let partial = &mut self.partial[usize::from(stderr)];
            partial.extend_from_slice(&piece[..piece.len().min(MAX_LINE_BYTES - partial.len())]);
            if piece.ends_with(b"\n") {
                self.end_line(stderr, &mut emit);
            }
        }
    }

    pub fn flush(&mut self, mut emit: impl FnMut(&str)) {
        self.end_line(false, &mut emit);
        self.end_line(true, &mut emit);
    }

    fn end_line(&mut self, stderr: bool, emit: &mut impl FnMut(&str)) {
        let bytes = std::mem::take(&mut self.partial[usize::from(stderr)]);
        let mut line = String::from_utf8_lossy(bytes.trim_ascii_end());
        if bytes.len() == MAX_LINE_BYTES {
            line = whole_words(&line).to_owned().into();
        }
        // The advice that Rust prints with a panic cannot be followed in a sandbox.
        if line.is_empty() || line.starts_with("note: run with `RUST_BACKTRACE") {
            return;
        }
        emit(&line);
        if stderr {
            if line.contains("panicked at") || starts_crash(&line) {
                self.last_errors.clear();
            } else if self
                .last_errors
                .front()
                .is_some_and(|first| starts_crash(first))
            {
                // Of Go's trace, the first line of the author's own tells most.
                let is_authors =
                    line.contains(".go:") && !GO_LIBRARIES.iter().any(|own| line.contains(own));
                if is_authors && self.last_errors.len() == 1 {
                    let place = line.split_whitespace().next().unwrap_or_default();
                    self.last_errors.push_back(format!("at {place}"));
                }
                return;
            } else if self.last_errors.len() == LAST_LINES {
                // The line that starts a panic stays.
                self.last_errors
                    .remove(usize::from(self.last_errors[0].contains("panicked at")));
            }
            self.last_errors.push_back(line.into_owned());
        }
    }

    /// The end of standard error, from the start of a panic's message if there is one.
    pub fn last_words(&self) -> Option<String> {
        let text = Vec::from_iter(self.last_errors.iter().map(String::as_str)).join(" ");
        Some(text[text.find("panicked at").unwrap_or(0)..].to_owned())
            .filter(|text| !text.is_empty())
    }
}
