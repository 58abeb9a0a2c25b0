//! Just enough HTTP, sharing no code with the product's client.

use std::io::{self, Read, Write};
use std::net::TcpStream;

/// The status and the body.
pub(crate) fn request(
    address: &str,
    method_and_path: &str,
    token: Option<&str>,
    body: &[u8],
) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(address)?;
    let authorization =
        token.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
    let head = format!(
        "{method_and_path} HTTP/1.0\r\n{authorization}Content-Length: {}\r\n\r\n",
        body.len()
    );
    // A server may refuse, and hang up, before it has read everything.
    let _ = stream.write_all(&[head.as_bytes(), body].concat());
    let mut response = Vec::new();
    let ended = stream.read_to_end(&mut response);
    let response = String::from_utf8_lossy(&response);
    let parsed = response
        .split_once("\r\n\r\n")
        .and_then(|(head, body)| Some((head.split(' ').nth(1)?.parse().ok()?, body.into())));
    parsed.ok_or_else(|| ended.err().unwrap_or_else(|| io::Error::other(response.to_string())))
}

#[track_caller]
pub(crate) fn get(address: &str, path: &str, token: Option<&str>) -> String {
    let (status, body) = request(address, &format!("GET {path}"), token, b"").unwrap();
    assert_eq!(status, 200, "{path}: {body}");
    body
}
