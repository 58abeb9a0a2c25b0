//! Asking tailscaled which peers it relays, and telling a fallback from a path still being found.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use railsight_formats::tailscale::{self, Node, Path, Status};
use railsight_model::{Overlay, OverlayPeer, Problem, text};
use socket2::{Domain, SockAddr, Socket, Type};

use super::OR_LABEL;

const USUAL_SOCKET: &str = "/var/run/tailscale/tailscaled.sock";
/// HTTP/1.0 gets a body without chunks. tailscaled refuses any other `Host`.
const REQUEST: &[u8] = b"GET /localapi/v0/status HTTP/1.0\r\nHost: local-tailscaled.sock\r\n\r\n";
const DEADLINE: Duration = Duration::from_secs(2);
const MAX_ANSWER_BYTES: usize = 32 << 20;
/// Every connection starts on a relay. One that has worked there for this long has fallen back.
const SETTLING_TIME: Duration = Duration::from_secs(15);

pub(super) struct Tailscale {
    /// None: the usual one.
    socket: Option<PathBuf>,
    peers: BTreeMap<String, History>,
}

#[derive(Default)]
struct History {
    settled: Option<Path>,
    /// While it is on a relay: what had come from it at the last look.
    received_bytes: Option<u64>,
    answering_by_relay_since: Option<Instant>,
}

impl Tailscale {
    pub(super) fn new(socket: Option<PathBuf>) -> Self {
        Self { socket, peers: BTreeMap::new() }
    }

    /// None if the tunnel that has `addresses` is another program's.
    pub(super) fn read(
        &mut self,
        interface: &str,
        addresses: &[IpAddr],
        now: Instant,
    ) -> Result<Option<Overlay>, Problem> {
        let socket = self.socket.clone().unwrap_or_else(|| USUAL_SOCKET.into());
        match ask(&socket, now + DEADLINE) {
            Ok(status) if status.own.addresses.iter().any(|ip| addresses.contains(ip)) => {
                Ok(Some(self.follow(status, now)))
            }
            Err(error) if self.socket.is_some() || interface.starts_with("tailscale") => {
                Err(Problem::new(
                    format!(
                        "cannot ask tailscaled at {} about {interface}: {error}",
                        socket.display()
                    ),
                    format!(
                        "Name its socket with `tailscale_socket` under [agent], or {OR_LABEL}."
                    ),
                ))
            }
            _ => Ok(None),
        }
    }

    fn follow(&mut self, status: Status, now: Instant) -> Overlay {
        let mut before = std::mem::take(&mut self.peers);
        let mut overlay = Overlay { public_key: status.own.public_key, ..Overlay::default() };
        for peer in status.peers {
            let mut history = before.remove(&peer.public_key).unwrap_or_default();
            history.observe(&peer, now);
            overlay.peers.extend(history.settled.map(|path| OverlayPeer {
                public_key: peer.public_key.clone(),
                allowed: peer.addresses.iter().map(|&ip| ip.into()).collect(),
                relayed: path == Path::Relayed,
            }));
            self.peers.insert(peer.public_key, history);
        }
        overlay
    }
}

impl History {
    fn observe(&mut self, peer: &Node, now: Instant) {
        if peer.path != Some(Path::Relayed) {
            *self = Self { settled: peer.path.or(self.settled), ..Self::default() };
            return;
        }
        // Packets for a dead peer go to its relay too, but none come back.
        let before = self.received_bytes.replace(peer.received_bytes);
        if before.is_some_and(|before| peer.received_bytes > before)
            && now >= *self.answering_by_relay_since.get_or_insert(now) + SETTLING_TIME
        {
            self.settled = peer.path;
        }
    }
}

fn ask(path: &std::path::Path, deadline: Instant) -> io::Result<Status> {
    let mut socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    // This bounds `connect` as well.
    socket.set_write_timeout(Some(DEADLINE))?;
    socket.set_read_timeout(Some(DEADLINE))?;
    socket.connect(&SockAddr::unix(path)?)?;
    socket.write_all(REQUEST)?;
    let (mut answer, mut chunk) = (Vec::new(), [0; 16 << 10]);
    loop {
        match socket.read(&mut chunk)? {
            0 => return status_in(&answer),
            _ if Instant::now() > deadline => return Err(io::ErrorKind::TimedOut.into()),
            _ if answer.len() > MAX_ANSWER_BYTES => {
                Err(io::Error::other("its answer is over 32MiB"))?
            }
            length => answer.extend(&chunk[..length]),
        }
    }
}

fn status_in(answer: &[u8]) -> io::Result<Status> {
    let answer = String::from_utf8_lossy(answer);
    match answer.split_once("\r\n\r\n") {
        Some((head, body)) if head.split(' ').nth(1) == Some("200") => {
            tailscale::status(body.as_bytes()).map_err(io::Error::other)
        }
        _ => {
            let first_line = text::excerpt(answer.lines().next().unwrap_or_default());
            Err(io::Error::other(format!("it answered `{first_line}`")))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    const DIRECT: Option<Path> = Some(Path::Direct);
    const RELAYED: Option<Path> = Some(Path::Relayed);

    /// Whether the peer is listed as relayed after each look, 10 s apart, at its path and counter.
    fn listed<const N: usize>(looks: [(Option<Path>, u64); N]) -> [Option<bool>; N] {
        let (mut tailscale, mut now) = (Tailscale::new(None), Instant::now());
        looks.map(|(path, received_bytes)| {
            now += Duration::from_secs(10);
            let peers = vec![Node { path, received_bytes, ..Node::default() }];
            let overlay = tailscale.follow(Status { own: Node::default(), peers }, now);
            overlay.peers.first().map(|peer| peer.relayed)
        })
    }

    #[test]
    fn the_first_seconds_on_a_relay_are_no_fallback_and_an_idle_peer_keeps_its_state() {
        let looks = [(None, 0), (RELAYED, 1), (RELAYED, 2), (DIRECT, 3), (None, 3), (RELAYED, 4)];
        assert_eq!(listed(looks), [None, None, None, Some(false), Some(false), Some(false)]);
    }

    #[test]
    fn a_peer_has_fallen_back_only_if_it_keeps_answering_by_relay() {
        let fallen = [
            (DIRECT, 0),
            (RELAYED, 1),
            (RELAYED, 2),
            (RELAYED, 3),
            (RELAYED, 4),
            (None, 4),
            (DIRECT, 5),
        ];
        assert_eq!(listed(fallen), [false, false, false, false, true, true, false].map(Some));
        let dead =
            [(DIRECT, 0), (RELAYED, 1), (RELAYED, 1), (RELAYED, 1), (RELAYED, 1), (RELAYED, 2)];
        assert_eq!(listed(dead), [Some(false); 6]);
    }

    #[test]
    fn only_the_tunnel_with_tailscales_address_is_its_overlay() {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("tailscaled.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let found = "HTTP/1.0 200 OK\r\n\r\n{\"BackendState\": \"Running\",
            \"Self\": {\"PublicKey\": \"nodekey:1\", \"TailscaleIPs\": [\"100.64.0.1\"]}}";
        std::thread::spawn(move || {
            for answer in [found, found, "HTTP/1.0 403 Forbidden\r\n\r\nstatus access denied"] {
                let (mut caller, _) = listener.accept().unwrap();
                caller.read_exact(&mut [0; REQUEST.len()]).unwrap();
                caller.write_all(answer.as_bytes()).unwrap();
            }
        });
        let mut tailscale = Tailscale::new(Some(socket));
        let mut read = |ip: &str| tailscale.read("tun0", &[ip.parse().unwrap()], Instant::now());
        assert_eq!(read("100.64.0.1").unwrap().unwrap().public_key, "nodekey:1");
        assert_eq!(read("10.8.0.1"), Ok(None));
        assert!(read("100.64.0.1").unwrap_err().cause.ends_with("`HTTP/1.0 403 Forbidden`"));
    }
}
