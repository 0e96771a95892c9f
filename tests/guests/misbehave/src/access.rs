//! Accesses the network address or path that the test names.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};

use warren_sdk::Result;

pub fn try_access(case: &str, target: &str) -> Result<String> {
    let parse_address = || target.parse::<SocketAddr>();
    Ok(match case {
        "tcp" => TcpStream::connect(parse_address()?)?.peer_addr()?.to_string(),
        "udp" => UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?.send_to(b"hello", parse_address()?)?.to_string(),
        "listen" => TcpListener::bind(parse_address()?)?.local_addr()?.to_string(),
        "dns" => format!("{:?}", (target, 0).to_socket_addrs()?.collect::<Vec<_>>()),
        "read-file" => std::fs::read_to_string(target)?,
        "write-file" => std::fs::write(target, "written by a guest").map(|()| "written".into())?,
        _ => std::fs::read_dir(target)?.count().to_string(),
    })
}

pub fn count_grants() -> String {
    let settings = warren_sdk::settings::get::<BTreeMap<String, String>>().map_or(0, |settings| settings.len());
    format!("{settings} settings, {} folders", wasip2::filesystem::preopens::get_directories().len())
}
