//! Stands between a host and the real API server, and makes requests go wrong.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::json;

use crate::{ControlPlane, Host, Scratch, eventually, free_port, http};

/// What becomes of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// The proxy answers it with this status, and asks for this many seconds of rest.
    Status(u16, u32),
    /// The proxy answers it with 503, and JSON that is no Status.
    Gateway,
    /// The server gets it, and its reply is dropped.
    LostReply,
    /// It gets a successful head, and then nothing, for ever.
    Silence,
}

type Rule = Box<dyn FnMut(&str) -> Option<Mishap> + Send>;

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    open: Vec<TcpStream>,
    heads: Vec<String>,
}

/// A proxy that lives as long as the test's process. `kubectl proxy` behind it does the TLS.
pub struct Proxy {
    state: Arc<Mutex<State>>,
    scratch: Scratch,
    _kubectl: Host,
}

fn locked(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Proxy {
    /// A proxy to `plane` that passes everything on.
    pub fn start(plane: &ControlPlane) -> Self {
        let (port, scratch, state) = (
            free_port(),
            Scratch::default(),
            Arc::<Mutex<State>>::default(),
        );
        let kubectl = Host::spawn(
            plane
                .kubectl_command()
                .args(["proxy", &format!("--port={port}")]),
        );
        eventually("kubectl's proxy answers", || {
            http(&format!("http://127.0.0.1:{port}/api"), None).0 == 200
        });
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let server = format!("http://{}", listener.local_addr().expect("it is bound"));
        let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "c", "users": [{"name": "c", "user": {}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}], "clusters": [{"name": "c", "cluster": {"server": server}}]});
        scratch.file("kubeconfig", config.to_string());
        let shared = state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || {
                    serve(&client, port, &state).and(client.shutdown(Shutdown::Both))
                });
            }
        });
        Self {
            state,
            scratch,
            _kubectl: kubectl,
        }
    }

    /// A kubeconfig that leads through it.
    pub fn kubeconfig(&self) -> String {
        self.scratch.path("kubeconfig")
    }

    /// From now on, `rule` is given each request's first line.
    pub fn set(&self, rule: impl FnMut(&str) -> Option<Mishap> + Send + 'static) {
        locked(&self.state).rule = Some(Box::new(rule));
    }

    /// Breaks every open connection.
    pub fn cut(&self) {
        locked(&self.state)
            .open
            .drain(..)
            .for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    /// The first line and the headers of each request so far.
    pub fn heads(&self) -> Vec<String> {
        locked(&self.state).heads.clone()
    }
}

fn serve(mut client: &TcpStream, port: u16, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let head = Vec::from_iter(
        reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty()),
    );
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let Some(first) = head.first() else {
        return Ok(());
    };
    locked(state).open.push(client.try_clone()?);
    locked(state).heads.push(head.join("\n"));
    let mishap = locked(state).rule.as_mut().and_then(|rule| rule(first));
    match mishap {
        Some(Mishap::Status(code, seconds)) => {
            let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code,
                "message": "not now", "details": {"retryAfterSeconds": seconds}});
            return write!(
                client,
                "HTTP/1.1 {code} No\r\nRetry-After: {seconds}\r\nConnection: close\r\n\r\n{status}"
            );
        }
        Some(Mishap::Gateway) => {
            let body = json!({"error": "no healthy upstream"});
            return write!(client, "HTTP/1.1 503 No\r\nConnection: close\r\n\r\n{body}");
        }
        Some(Mishap::Silence) => {
            write!(
                client,
                "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
            )?;
            return reader.read(&mut [0]).map(drop);
        }
        _ => {}
    }
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    server.write_all(
        &[
            head.join("\r\n").as_bytes(),
            b"\r\nConnection: close\r\n\r\n",
            &body,
        ]
        .concat(),
    )?;
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = server.read(&mut buffer)? {
        client.write_all(&buffer[..if mishap.is_some() { 0 } else { count }])?;
    }
    Ok(())
}
