//! From a file's bytes to its text.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{Error, Place};

const MAX_FILE_BYTES: u64 = 2 << 30;

/// The text of the file at `path`, or of standard input for `-`.
pub(crate) fn read(path: &Path) -> Result<(String, Place), Error> {
    let stdin = path == Path::new("-");
    let place = Place::file(&if stdin {
        "<stdin>".into()
    } else {
        path.to_string_lossy()
    });
    let too_large = || {
        place.error(format!(
            "it is larger than the limit of {} GiB",
            MAX_FILE_BYTES >> 30
        ))
    };
    if !stdin
        && path
            .metadata()
            .is_ok_and(|file| file.len() > MAX_FILE_BYTES)
    {
        return Err(too_large());
    }
    let source: Box<dyn Read> = match stdin {
        true => Box::new(std::io::stdin()),
        false => Box::new(std::fs::File::open(path).map_err(|error| place.error(error))?),
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| place.error(error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large());
    }
    Ok((decode(&bytes, &place)?, place))
}

fn decode(bytes: &[u8], place: &Place) -> Result<String, Error> {
    let (encoding, start) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [1..=127, 0, ..] => (UTF_16LE, 0),
        [0, 1..=127, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    match encoding.decode_without_bom_handling(&bytes[start..]) {
        (text, false) => Ok(text.into_owned()),
        (text, true) => {
            let line = text
                .lines()
                .position(|line| line.contains('\u{fffd}'))
                .unwrap_or(0)
                + 1;
            Err(place.line(line).error(format!(
                "this is not {} text; save the file as UTF-8",
                encoding.name()
            )))
        }
    }
}
