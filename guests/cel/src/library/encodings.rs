//! Base64, JSON and digests, which a policy needs for Secrets and ConfigMaps. A server has none of them.

use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::{Function, MISMATCH, global};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::{Error, Value};

/// As cel-go does, it takes text with or without padding.
const DECODER: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub const FUNCTIONS: &[Function] = &[
    global("base64.encode", 1..=1, encode_base64),
    global("base64.decode", 1..=1, decode_base64),
    global("json.encode", 1..=1, encode_json),
    global("json.decode", 1..=1, decode_json),
    global("sha256", 1..=1, sha256),
];

fn bytes_of(value: &Value) -> Option<&[u8]> {
    match value {
        Value::String(text) => Some(text.as_bytes()),
        Value::Bytes(bytes) => Some(bytes),
        _ => None,
    }
}

fn encode_base64(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match bytes_of(&arguments[0]) {
        Some(bytes) => Ok(BASE64_STANDARD.encode(bytes).into()),
        None => MISMATCH,
    }
}

fn decode_base64(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let [Value::String(text)] = arguments else {
        return MISMATCH;
    };
    match DECODER.decode(text.replace(['\r', '\n'], "")) {
        Ok(bytes) => Ok(Value::Bytes(bytes.into())),
        Err(_) => Err(Error::plain("the text is not base64")),
    }
}

/// Maps are in the order of their keys, so equal values give equal text.
fn json_text(value: &Value, meter: &mut Meter) -> Result<String, Error> {
    meter.steps(value.size() as usize)?;
    Ok(value.to_json()?.unwrap_or_default().to_string())
}

fn encode_json(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    Ok(json_text(&arguments[0], meter)?.into())
}

fn decode_json(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let Some(bytes) = bytes_of(&arguments[0]) else {
        return MISMATCH;
    };
    meter.steps(bytes.len() / 2)?;
    match serde_json::from_slice::<serde_json::Value>(bytes) {
        Ok(json) => Ok(Value::from(&json)),
        Err(error) => Err(Error::detailed("the text is not JSON", &error.to_string())),
    }
}

fn sha256(arguments: &[Value], meter: &mut Meter) -> Evaluated {
    let digest = match bytes_of(&arguments[0]) {
        Some(bytes) => Sha256::digest(bytes),
        None => Sha256::digest(json_text(&arguments[0], meter)?),
    };
    Ok(hex::encode(digest).into())
}
