//! An HTTP proxy as companies have one, which takes `CONNECT`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::ControlPlane;

/// A proxy that lives as long as the test's process. Whatever host a client names, it gets the API server.
pub struct Tunnel {
    /// `127.0.0.1:PORT`.
    pub address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    /// A proxy to `plane`.
    pub fn start(plane: &ControlPlane) -> Self {
        let server = plane.endpoint().0.replace("https://", "");
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let tunnel = Self {
            address: listener.local_addr().expect("it is bound").to_string(),
            heads: Arc::default(),
        };
        let heads = tunnel.heads.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = server.clone();
                let heads = heads.clone();
                std::thread::spawn(move || connect(client, &server, &heads));
            }
        });
        tunnel
    }

    /// The first line and the headers of each request so far, and forgets them.
    pub fn take_heads(&self) -> String {
        let mut heads = self.heads.lock().expect("no thread panics");
        std::mem::take(&mut *heads).join("\n")
    }
}

fn connect(mut client: TcpStream, server: &str, heads: &Mutex<Vec<String>>) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    heads.lock().expect("no thread panics").extend(head);

    let mut server = TcpStream::connect(server)?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut from_client = client.try_clone()?;
    let mut to_server = server.try_clone()?;
    std::thread::spawn(move || {
        let _ = io::copy(&mut from_client, &mut to_server);
        to_server.shutdown(Shutdown::Both)
    });
    io::copy(&mut server, &mut client).map(drop)
}
