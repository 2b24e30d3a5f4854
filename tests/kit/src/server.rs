//! A small HTTP server on loopback, for probes to reach.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

/// A server that lives as long as the test's process.
pub struct Server {
    /// `127.0.0.1:PORT`.
    pub address: String,
    paths: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Answers each path with what follows `HTTP/1.1 ` in a reply.
    pub fn start(answer: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let server = Self {
            address: listener.local_addr().expect("it is bound").to_string(),
            paths: Arc::default(),
        };
        let (paths, answer) = (server.paths.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (paths, answer) = (paths.clone(), answer.clone());
                std::thread::spawn(move || {
                    let head = BufReader::new(&stream)
                        .lines()
                        .map_while(Result::ok)
                        .take_while(|line| !line.is_empty());
                    let head: Vec<_> = head.collect();
                    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                        return;
                    };
                    paths.lock().expect("no thread panics").push(path.into());
                    let _ = write!(stream, "HTTP/1.1 {}", answer(path));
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
        self.paths.lock().expect("no thread panics").clone()
    }
}
