//! A small HTTP server on loopback, for probes to reach.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// A server that lives as long as the test's process.
pub struct Server {
    /// `127.0.0.1:PORT`.
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Answers each path with what follows `HTTP/1.1 ` in a reply.
    pub fn start(answer: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let server = Self {
            address: listener.local_addr().expect("it is bound").to_string(),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        let answer = Arc::new(answer);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let requests = requests.clone();
                let answer = answer.clone();
                std::thread::spawn(move || {
                    let request = read_request(&stream);
                    let Some(path) = path_of(&request) else {
                        return;
                    };
                    requests.lock().expect("no thread panics").push(request);
                    let _ = write!(stream, "HTTP/1.1 {}", answer(&path));
                });
            }
        });
        server
    }

    /// The URL of a path.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The paths that were asked for so far.
    pub fn paths(&self) -> Vec<String> {
        let requests = self.requests();
        requests.iter().filter_map(|own| path_of(own)).collect()
    }

    /// The requests so far, each with its headers and its body.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().expect("no thread panics").clone()
    }
}

fn path_of(request: &str) -> Option<String> {
    request.split(' ').nth(1).map(String::from)
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());

    let mut request = head.join("\n") + "\n\n";
    let _ = reader
        .take(length.unwrap_or(0))
        .read_to_string(&mut request);
    request
}
