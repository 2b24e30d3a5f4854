//! Stands for a Service: it hands each connection to the next port on loopback that takes it.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

/// It serves until the process ends.
pub struct Balancer {
    /// Where it listens.
    pub port: u16,
}

impl Balancer {
    /// A connection is closed if none of `ports` is open.
    pub fn start(ports: &[u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let port = listener.local_addr().expect("it is bound").port();
        let mut ports = ports.to_vec();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                ports.rotate_left(1);
                let connect = |port: &u16| TcpStream::connect(("127.0.0.1", *port)).ok();
                if let Some(server) = ports.iter().find_map(connect) {
                    forward(&client, &server);
                    forward(&server, &client);
                }
            }
        });
        Self { port }
    }
}

fn forward(from: &TcpStream, to: &TcpStream) {
    let [mut from, mut to] = [from, to].map(|own| own.try_clone().expect("it is open"));
    let _ = to.set_nodelay(true);
    thread::spawn(move || {
        let _ = std::io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    });
}
