//! Text that is held compressed.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use lz4_flex::block::{compress_with_dict, decompress_with_dict};

/// Each compression reads the whole sample first.
const MAX_SAMPLE_BYTES: usize = 6 << 10;

/// Compresses texts that are alike, such as the objects of one kind.
///
/// One such text is too short to repeat much of itself. So the first is kept as a sample, and the others refer to it.
#[derive(Debug, Default)]
pub struct Packer(OnceLock<Arc<Vec<u8>>>);

/// Text that takes little memory.
#[derive(Clone, Debug)]
pub struct Packed(Form);

#[derive(Clone, Debug)]
enum Form {
    Plain(Box<str>),
    Compressed {
        bytes: Box<[u8]>,
        length: usize,
        sample: Option<Arc<Vec<u8>>>,
    },
}

impl Packer {
    /// Compresses `text`.
    pub fn pack(&self, text: &str) -> Packed {
        let start = &text.as_bytes()[..text.len().min(MAX_SAMPLE_BYTES)];
        let sample = self.0.get_or_init(|| Arc::new(start.to_vec()));
        Packed::compress(text, Some(sample.clone()))
    }
}

fn bytes_of(sample: &Option<Arc<Vec<u8>>>) -> &[u8] {
    sample.as_deref().map_or(&[], Vec::as_slice)
}

impl Packed {
    /// Holds `text` as it is.
    pub(crate) fn plain(text: &str) -> Self {
        Self(Form::Plain(text.into()))
    }

    /// Compresses `text` with no sample, so that equal texts have equal hashes.
    pub(crate) fn alone(text: &str) -> Self {
        Self::compress(text, None)
    }

    fn compress(text: &str, sample: Option<Arc<Vec<u8>>>) -> Self {
        let bytes = compress_with_dict(text.as_bytes(), bytes_of(&sample));
        Self(Form::Compressed {
            // A copy has no spare room, where shrinking in place would leave holes in the heap.
            bytes: bytes.as_slice().into(),
            length: text.len(),
            sample,
        })
    }

    /// The text.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.0 {
            Form::Plain(text) => Cow::Borrowed(text),
            Form::Compressed {
                bytes,
                length,
                sample,
            } => {
                let bytes = decompress_with_dict(bytes, *length, bytes_of(sample));
                let text = String::from_utf8(bytes.expect("it was compressed here"));
                Cow::Owned(text.expect("it was text"))
            }
        }
    }

    /// The bytes of the text.
    pub(crate) fn length(&self) -> usize {
        match &self.0 {
            Form::Plain(text) => text.len(),
            Form::Compressed { length, .. } => *length,
        }
    }

    /// The bytes that it takes in memory, apart from its sample.
    pub fn held_bytes(&self) -> usize {
        match &self.0 {
            Form::Plain(text) => text.len(),
            Form::Compressed { bytes, .. } => bytes.len(),
        }
    }

    /// Hashes the form that it is held in. Equal texts may differ in that.
    pub(crate) fn hash_form(&self, hasher: &mut impl Hasher) {
        match &self.0 {
            Form::Plain(text) => text.hash(hasher),
            Form::Compressed { bytes, .. } => bytes.hash(hasher),
        }
    }
}

impl PartialEq for Packed {
    fn eq(&self, other: &Self) -> bool {
        self.length() == other.length() && self.text() == other.text()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_whatever_the_sample_was() {
        let long = String::from_iter((0..9000).map(|number| format!("é{number}")));
        let texts = ["", "a", r#"{"name":"web","replicas":2}"#, &long];
        for sample in texts {
            let packer = Packer::default();
            packer.pack(sample);
            for text in texts {
                assert_eq!(packer.pack(text).text(), text);
                assert_eq!(packer.pack(text), Packed::plain(text));
            }
        }
    }
}
