//! A plugin's socket, with clients that stall. They write HTTP/2 by hand, as no library would stall.

#![allow(clippy::unwrap_used)]

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

struct Plugin(Child, TempDir);

impl Drop for Plugin {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Plugin {
    fn start() -> Self {
        let directory = TempDir::new().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_bailiff-plugins"));
        command.arg("rss-overuse").env("BAILIFF_PLUGIN_DIR", directory.path());
        Self(command.spawn().unwrap(), directory)
    }

    fn connect(&self) -> Client {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match UnixStream::connect(self.1.path().join("rss-overuse.sock")) {
                Ok(socket) => {
                    socket.set_read_timeout(Some(PATIENCE)).unwrap();
                    return Client(socket);
                }
                Err(error) => assert!(Instant::now() < deadline, "{error}"),
            }
            std::thread::yield_now();
        }
    }
}

struct Client(UnixStream);

impl Client {
    fn greet(mut self) -> Self {
        self.0.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").unwrap();
        self.send(SETTINGS, 0, 0, &[]);
        self
    }

    fn send(&mut self, kind: u8, flags: u8, call: u8, payload: &[u8]) {
        let [high, low] = u16::try_from(payload.len()).unwrap().to_be_bytes();
        self.0.write_all(&[&[0, high, low, kind, flags, 0, 0, 0, call], payload].concat()).unwrap();
    }

    /// Sends the headers of `GetInfo`, with `padding` more that count as 40 bytes each.
    fn begin(&mut self, call: u8, padding: usize) {
        let headers = [
            (":method", "POST"),
            (":scheme", "http"),
            (":path", "/pluginregistration.Registration/GetInfo"),
            ("content-type", "application/grpc"),
        ];
        let counted = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
        let block = (headers.into_iter().chain(vec![("x-pad", "abc"); padding]))
            .flat_map(|(name, value)| [vec![0], counted(name), counted(value)].concat());
        self.send(HEADERS, END_HEADERS, call, &Vec::from_iter(block));
    }

    /// The data that the plugin sends until it ends the call.
    fn answer(&mut self, call: u8) -> String {
        let mut data = String::new();
        loop {
            let mut head = [0; 9];
            self.0.read_exact(&mut head).expect("the call ends");
            let [_, high, low, kind, flags, .., of] = head;
            let mut payload = vec![0; u16::from_be_bytes([high, low]).into()];
            self.0.read_exact(&mut payload).unwrap();
            if of == call && kind == DATA {
                data += &String::from_utf8_lossy(&payload);
            } else if of == call && (kind == RESET || flags & END_STREAM != 0) {
                return data;
            }
        }
    }

    fn is_served(&mut self, call: u8, padding: usize) -> bool {
        self.begin(call, padding);
        self.send(DATA, END_STREAM, call, &[0; 5]);
        self.answer(call).contains("rss-overuse")
    }
}

#[test]
fn silent_clients_push_out_each_other_and_not_the_agent() {
    let plugin = Plugin::start();
    let mut agent = plugin.connect().greet();
    assert!(agent.is_served(1, 0));
    let mut silent = Vec::from_iter((0..100).map(|_| plugin.connect()));
    for Client(socket) in &mut silent[..100 - 16] {
        socket.read_to_end(&mut Vec::new()).expect("the plugin closes the connection");
    }
    assert!(agent.is_served(3, 0));
    assert!(plugin.connect().greet().is_served(1, 0));
}

#[test]
fn calls_are_bounded_in_size_number_and_time() {
    let plugin = Plugin::start();
    assert!(plugin.connect().greet().is_served(1, 300));
    assert!(!plugin.connect().greet().is_served(1, 420));

    let mut client = plugin.connect().greet();
    (1..16).step_by(2).for_each(|call| client.begin(call, 0));
    assert!(!client.is_served(17, 0), "a ninth call at once was served");
    assert_eq!(client.answer(1), "");
}
