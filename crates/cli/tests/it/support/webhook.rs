//! A receiver of webhooks on loopback, which answers as it is told.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// The request line and headers, in lower case.
    pub head: String,
    pub body: Value,
    pub was_taken: bool,
}

pub(crate) struct Webhook {
    pub url: String,
    /// The status, with any headers after it; and the requests so far.
    state: Arc<Mutex<(String, Vec<Request>)>>,
}

impl Webhook {
    pub(crate) fn answering(status: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((status.to_owned(), Vec::new())));
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _sender_may_be_killed = serve(&stream, &shared);
            }
        });
        Self { url, state }
    }

    pub(crate) fn answer(&self, status: &str) {
        self.state.lock().unwrap().0 = status.into();
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().1.clone()
    }

    pub(crate) fn taken(&self) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.was_taken).collect()
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<(String, Vec<Request>)>) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > "\r\n".len() {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let (status, requests) = &mut *state.lock().unwrap();
    let body = serde_json::from_slice(&body).unwrap_or_default();
    requests.push(Request { head, body, was_taken: status.starts_with('2') });
    write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
}
