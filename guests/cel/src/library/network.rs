//! IP addresses and CIDRs.

use std::net::IpAddr;

use ipnet::IpNet;

use super::opaque::Typed;
use super::{Function, MISMATCH, global, member};
use crate::budget::Meter;
use crate::eval::Evaluated;
use crate::{Error, Value};

pub const FUNCTIONS: &[Function] = &[
    global("ip", 1..=1, |arguments, _| {
        of_text(arguments, |text| parse_ip(text).map(ip_value))
    }),
    global("isIP", 1..=1, |arguments, _| {
        of_text(arguments, |text| Ok(parse_ip(text).is_ok().into()))
    }),
    global("ip.isCanonical", 1..=1, |arguments, _| {
        of_text(arguments, is_canonical)
    }),
    member("family", 1..=1, family),
    member("isUnspecified", 1..=1, |arguments, _| {
        test_ip(arguments, IpAddr::is_unspecified)
    }),
    member("isLoopback", 1..=1, |arguments, _| {
        test_ip(arguments, IpAddr::is_loopback)
    }),
    member("isLinkLocalMulticast", 1..=1, |arguments, _| {
        test_ip(arguments, is_link_local_multicast)
    }),
    member("isLinkLocalUnicast", 1..=1, |arguments, _| {
        test_ip(arguments, is_link_local_unicast)
    }),
    member("isGlobalUnicast", 1..=1, |arguments, _| {
        test_ip(arguments, is_global_unicast)
    }),
    global("cidr", 1..=1, |arguments, _| {
        of_text(arguments, |text| parse_cidr(text).map(cidr_value))
    }),
    global("isCIDR", 1..=1, |arguments, _| {
        of_text(arguments, |text| Ok(parse_cidr(text).is_ok().into()))
    }),
    member("ip", 1..=1, |arguments, _| {
        of_cidr(arguments, |network| ip_value(network.addr()))
    }),
    member("masked", 1..=1, |arguments, _| {
        of_cidr(arguments, |network| cidr_value(network.trunc()))
    }),
    member("prefixLength", 1..=1, |arguments, _| {
        of_cidr(arguments, prefix_length)
    }),
    member("containsIP", 2..=2, contains_ip),
    member("containsCIDR", 2..=2, contains_cidr),
];

fn parse_ip(text: &str) -> Result<IpAddr, Error> {
    match text.parse() {
        Ok(IpAddr::V6(address)) if address.to_ipv4_mapped().is_some() => Err(Error::detailed(
            "IPv4-mapped IPv6 address is not allowed",
            text,
        )),
        Ok(address) => Ok(address),
        Err(_) => Err(Error::detailed(
            "IP Address parse error during conversion from string",
            text,
        )),
    }
}

/// `ipnet`'s own parser takes leading zeros, which the server refuses.
fn parse_cidr(text: &str) -> Result<IpNet, Error> {
    let invalid = || {
        Error::detailed(
            "network address parse error during conversion from string",
            text,
        )
    };
    let (address, digits) = text.split_once('/').ok_or_else(invalid)?;
    let address = parse_ip(address).map_err(|_| invalid())?;
    match digits.parse::<u8>() {
        Ok(length) if length.to_string() == digits => {
            IpNet::new(address, length).map_err(|_| invalid())
        }
        _ => Err(invalid()),
    }
}

fn ip_value(address: IpAddr) -> Value {
    Typed::Ip(address).into_value(0)
}

fn cidr_value(network: IpNet) -> Value {
    Typed::Cidr(network).into_value(0)
}

fn of_text(arguments: &[Value], answer: fn(&str) -> Evaluated) -> Evaluated {
    arguments[0].as_str().map_or(MISMATCH, answer)
}

fn of_cidr(arguments: &[Value], answer: fn(&IpNet) -> Value) -> Evaluated {
    match Typed::of(&arguments[0]) {
        Some(Typed::Cidr(network)) => Ok(answer(network)),
        _ => MISMATCH,
    }
}

fn test_ip(arguments: &[Value], holds: fn(&IpAddr) -> bool) -> Evaluated {
    match Typed::of(&arguments[0]) {
        Some(Typed::Ip(address)) => Ok(holds(address).into()),
        _ => MISMATCH,
    }
}

fn is_canonical(text: &str) -> Evaluated {
    Ok((parse_ip(text)?.to_string() == text).into())
}

fn family(arguments: &[Value], _: &mut Meter) -> Evaluated {
    match Typed::of(&arguments[0]) {
        Some(Typed::Ip(IpAddr::V4(_))) => Ok(Value::Int(4)),
        Some(Typed::Ip(IpAddr::V6(_))) => Ok(Value::Int(6)),
        _ => MISMATCH,
    }
}

fn is_link_local_multicast(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => matches!(address.octets(), [224, 0, 0, _]),
        IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
    }
}

fn is_link_local_unicast(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

/// As in Go, a private address counts as global.
fn is_global_unicast(address: &IpAddr) -> bool {
    let is_broadcast = matches!(address, IpAddr::V4(address) if address.is_broadcast());
    let is_local = address.is_loopback() || is_link_local_unicast(address);
    !(is_broadcast || is_local || address.is_unspecified() || address.is_multicast())
}

fn prefix_length(network: &IpNet) -> Value {
    Value::Int(network.prefix_len().into())
}

fn contains_ip(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let Some(Typed::Cidr(network)) = Typed::of(&arguments[0]) else {
        return MISMATCH;
    };
    let address = match (&arguments[1], Typed::of(&arguments[1])) {
        (Value::String(text), _) => parse_ip(text)?,
        (_, Some(Typed::Ip(address))) => *address,
        _ => return MISMATCH,
    };
    Ok(network.contains(&address).into())
}

fn contains_cidr(arguments: &[Value], _: &mut Meter) -> Evaluated {
    let Some(Typed::Cidr(network)) = Typed::of(&arguments[0]) else {
        return MISMATCH;
    };
    let other = match (&arguments[1], Typed::of(&arguments[1])) {
        (Value::String(text), _) => parse_cidr(text)?,
        (_, Some(Typed::Cidr(other))) => *other,
        _ => return MISMATCH,
    };
    Ok(network.contains(&other).into())
}
