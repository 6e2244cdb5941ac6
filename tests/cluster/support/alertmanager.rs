//! A real Alertmanager, and the webhook on loopback that its receivers call.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::command::Background;
use super::{items, lab_file, program, until};

const ADDRESS: &str = "127.0.0.1:9093";
/// Debian's build reads its templates from /usr/share. The package is only unpacked, so the process
/// gets a /usr/share of its own.
const RUN: &str = r#"program=$(command -v prometheus-alertmanager)
mount --bind "${program%/bin/*}/share" /usr/share
exec "$program""#;

pub struct Alertmanager {
    notifications: Arc<Mutex<Vec<Value>>>,
    _process: Background,
}

impl Alertmanager {
    /// Each namespace has a receiver of its name, as with an AlertmanagerConfig. `platform` gets the rest.
    pub fn start(namespaces: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback is up");
        let url = format!("http://{}/", listener.local_addr().expect("bound"));
        let notifications = Arc::new(Mutex::new(Vec::new()));
        let received = Arc::clone(&notifications);
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                match receive(connection) {
                    Ok(notification) => received.lock().expect("no panic").push(notification),
                    Err(error) => println!("webhook: {error}"),
                }
            }
        });
        let route = |name| json!({"matchers": [format!("namespace = {name}")], "receiver": name});
        let receiver = |name| json!({"name": name, "webhook_configs": [{"url": url}]});
        let config = json!({
            "route": {
                "receiver": "platform",
                "group_by": ["alertname", "workload"],
                "group_wait": "1s",
                "group_interval": "1s",
                "routes": Vec::from_iter(namespaces.iter().map(route)),
            },
            "receivers": Vec::from_iter(namespaces.iter().chain(&["platform"]).map(receiver)),
        });
        let file = lab_file("alertmanager.yaml");
        std::fs::write(&file, config.to_string()).expect("the folder is writable");
        let flags = format!(
            "--config.file {} --storage.path {} --web.listen-address {ADDRESS} \
             --cluster.listen-address= --log.level error",
            file.display(),
            lab_file(&format!("alertmanager-{}", std::process::id())).display()
        );
        let process = program("unshare", "--mount sh -ec").arg(&format!("{RUN} {flags}")).spawn();
        until("Alertmanager listens", || TcpStream::connect(ADDRESS).is_ok());
        Self { notifications, _process: process }
    }

    pub fn address(&self) -> &str {
        ADDRESS
    }

    /// The firing alerts that a receiver has been sent.
    pub fn received_by(&self, receiver: &str) -> Vec<Value> {
        let all = self.notifications.lock().expect("no panic");
        let own = all.iter().filter(|it| it["receiver"] == receiver);
        own.flat_map(|it| items(&it["alerts"]))
            .filter(|it| it["status"] == "firing")
            .cloned()
            .collect()
    }
}

fn receive(connection: TcpStream) -> Result<Value, Box<dyn Error>> {
    let (mut stream, mut body) = (BufReader::new(connection), Vec::new());
    for line in stream.by_ref().lines() {
        match line?.to_lowercase().split_once(": ") {
            Some(("content-length", length)) => body.resize(length.parse()?, 0),
            None if !body.is_empty() => break,
            _ => {}
        }
    }
    stream.read_exact(&mut body)?;
    write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")?;
    Ok(serde_json::from_slice(&body)?)
}
