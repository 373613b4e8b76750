//! Finding the client among the fields before a request's time.
//!
//! A user's name may hold spaces, so the number of fields cannot tell. Where another field could
//! be the client, none is chosen: a wrong choice would merge all visitors into one.

use std::net::{IpAddr, Ipv4Addr};

use wide::u8x16;

/// The length of the digits and dots that `line` starts with, or 0 if it is too short to tell.
#[inline(always)]
pub fn leading_ipv4(line: &[u8]) -> usize {
    let Some(&start) = line.first_chunk() else { return 0 };
    let bytes = u8x16::from_array(start);
    let values = bytes - u8x16::splat(b'0');
    let found = values.min(u8x16::splat(9)).simd_eq(values) | bytes.simd_eq(u8x16::splat(b'.'));
    found.to_bitmask().trailing_ones() as usize
}

/// The client in `[vhost:port] client[:port] ident user`.
pub fn find(fields: &[u8]) -> Option<&[u8]> {
    let mut rest = fields.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
    let first = rest.next()?;
    let has_vhost =
        rest.clone().count() >= 3 && rest.clone().next() != Some(b"-") && is_vhost(first);
    let field = if has_vhost { rest.next()? } else { first };
    let client = match address(field) {
        // Two addresses with ports may be a client and the server that a proxy chose for it.
        Some(address) if has_vhost && address != field && self::address(first).is_some() => {
            return None;
        }
        Some(address) => address,
        None if is_host_name(field) && rest.clone().count() >= 2 => field,
        None => return None,
    };
    let ident = rest.next().unwrap_or(b"-");
    let user_words = rest.clone().count();
    let is_ident = ident == b"-"
        || (ident.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
            && (address(field).is_some() || (user_words == 1 && !has_vhost)));
    // What passes for a user's name may be the true client, ident and user.
    let is_user = rest.clone().all(|word| word == b"-" || address(word).is_none())
        && (user_words < 2 || rest.nth(user_words - 2) != Some(b"-"));
    (is_ident && is_user).then_some(client)
}

/// An IP address, with or without a port, gives the address alone.
fn address(field: &[u8]) -> Option<&[u8]> {
    let text = str::from_utf8(field).ok()?;
    // A link-local address ends in `%` and its interface.
    let is_address =
        |text: &&str| text.split('%').next().is_some_and(|ip| ip.parse::<IpAddr>().is_ok());
    let host = split_port(text).map_or(text, |(host, _)| host);
    let found = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.strip_suffix(']').filter(is_address),
        None if host.parse::<Ipv4Addr>().is_ok() => Some(host),
        None => Some(text).filter(is_address),
    };
    found.map(str::as_bytes)
}

fn split_port(text: &str) -> Option<(&str, u16)> {
    let (host, port) = text.rsplit_once(':')?;
    Some((host, port.parse().ok()?))
}

fn is_vhost(field: &[u8]) -> bool {
    /// Systems give their outgoing connections ports from here on.
    const CLIENT_PORTS: u16 = 32768;
    let Some((_, port)) = str::from_utf8(field).ok().and_then(split_port) else { return false };
    address(field).is_none_or(|address| address != field && port < CLIENT_PORTS)
}

/// nginx logs `unix:` for a client on a local socket.
fn is_host_name(field: &[u8]) -> bool {
    let is_allowed =
        |byte: &u8| byte.is_ascii_alphanumeric() || b".-_".contains(byte) || *byte > 0x7f;
    (field != b"-" && field.iter().all(is_allowed)) || field == b"unix:"
}
