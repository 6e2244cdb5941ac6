//! The TCP connections of the host's network with their byte counts, which procfs does not have.
//! They come from the kernel's sock_diag, as for `ss`. The layouts are in linux/inet_diag.h.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use socket2::{Socket, Type};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const INET_DIAG_INFO: u16 = 2;
/// ESTABLISHED, FIN_WAIT1, FIN_WAIT2 and CLOSE_WAIT, in which data can flow.
const STATES: u32 = (1 << 1) | (1 << 4) | (1 << 5) | (1 << 8);
const HEADER_BYTES: usize = 16;
const REQUEST_BYTES: usize = HEADER_BYTES + 56;
const MESSAGE_BYTES: usize = 72;

#[derive(Clone, Debug)]
pub struct HostConnection {
    pub local: SocketAddr,
    pub peer: SocketAddr,
    pub user: u32,
    /// Sent and received.
    pub bytes: [u64; 2],
}

/// By the kernel's cookie, which it never uses twice.
pub fn read() -> io::Result<BTreeMap<u64, HostConnection>> {
    let protocol = Some(libc::NETLINK_SOCK_DIAG.into());
    let mut socket = Socket::new(libc::AF_NETLINK.into(), Type::DGRAM, protocol)?;
    socket.set_read_timeout(Some(Duration::from_secs(2)))?;
    let (mut found, mut buffer) = (BTreeMap::new(), vec![0; 64 << 10]);
    for family in [libc::AF_INET, libc::AF_INET6] {
        socket.send(&request(family as u8))?;
        'dump: loop {
            let length = socket.read(&mut buffer)?;
            let mut rest = &buffer[..length];
            while !rest.is_empty() {
                let (kind, body) = next_message(&mut rest).ok_or(io::ErrorKind::InvalidData)?;
                if kind != SOCK_DIAG_BY_FAMILY {
                    // The end of the dump, or an error. Both begin with a code.
                    match field(body, 0).map_or(0, i32::from_ne_bytes) {
                        0 => break 'dump,
                        code => return Err(io::Error::from_raw_os_error(code.saturating_neg())),
                    }
                }
                found.extend(connection(body));
            }
        }
    }
    Ok(found)
}

fn request(family: u8) -> Vec<u8> {
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
    let parts: [&[u8]; 6] = [
        &(REQUEST_BYTES as u32).to_ne_bytes(),
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        &[family, libc::IPPROTO_TCP as u8, 1 << (INET_DIAG_INFO - 1), 0],
        &STATES.to_ne_bytes(),
    ];
    let mut request = parts.concat();
    request.resize(REQUEST_BYTES, 0);
    request
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn next_message<'a>(rest: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    let all = *rest;
    let length = u32::from_ne_bytes(field(all, 0)?) as usize;
    *rest = all.get(length.next_multiple_of(4)..).unwrap_or_default();
    Some((u16::from_ne_bytes(field(all, 4)?), all.get(HEADER_BYTES..length)?))
}

fn connection(message: &[u8]) -> Option<(u64, HostConnection)> {
    let address = |port, ip| {
        let ip = match i32::from(*message.first()?) {
            libc::AF_INET => IpAddr::from(field::<4>(message, ip)?),
            _ => IpAddr::from(field::<16>(message, ip)?).to_canonical(),
        };
        Some(SocketAddr::new(ip, u16::from_be_bytes(field(message, port)?)))
    };
    let info = tcp_info(message.get(MESSAGE_BYTES..)?)?;
    let connection = HostConnection {
        local: address(4, 8)?,
        peer: address(6, 24)?,
        user: u32::from_ne_bytes(field(message, 64)?),
        // tcpi_bytes_acked and tcpi_bytes_received.
        bytes: [field(info, 120)?, field(info, 128)?].map(u64::from_ne_bytes),
    };
    Some((u64::from_ne_bytes(field(message, 44)?), connection))
}

fn tcp_info(mut attributes: &[u8]) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16::from_ne_bytes(field(attributes, 0)?));
        let value = attributes.get(4..length)?;
        if u16::from_ne_bytes(field(attributes, 2)?) == INET_DIAG_INFO {
            return Some(value);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}
