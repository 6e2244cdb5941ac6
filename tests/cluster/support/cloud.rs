//! A fake of Azure's metadata server and of AWS's lifecycle state, on the lab's own address.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{LazyLock, Mutex};

use k8s_openapi::jiff::fmt::rfc2822::DateTimePrinter;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{SYSTEM_NAMESPACE, Scene, kubectl};

/// `tests/lab/install` sends each agent here, with its node's name as the first step of the path.
const ADDRESS: &str = "10.96.0.1:9780";
const UNPOISONED: &str = "nothing panics while it holds the machines";

#[derive(Default)]
struct Machine {
    /// Azure's events, or AWS's state.
    answer: String,
    polls: usize,
}

static MACHINES: LazyLock<Mutex<HashMap<String, Machine>>> = LazyLock::new(|| {
    let listener = TcpListener::bind(ADDRESS).expect("the lab's address is ours");
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            std::thread::spawn(move || answer(&connection));
        }
    });
    Mutex::default()
});

/// The scene's nodes as one scale set: each is sent the events of all.
pub struct Cloud<'a>(&'a Scene);

impl<'a> Cloud<'a> {
    /// Open it before any policy that names a provider.
    pub fn of(scene: &'a Scene) -> Self {
        let agents = "get pods --selector app.kubernetes.io/component=agent --output";
        let arguments = kubectl(&format!("--namespace {SYSTEM_NAMESPACE} {agents}"))
            .arg(r#"jsonpath={range .items[*]}{.spec.containers[0].args}{"\n"}{end}"#);
        let flag = format!("--metadata-url=http://{ADDRESS}/");
        let safe = arguments.succeeds().lines().all(|line| line.contains(&flag));
        assert!(safe, "an agent would call a real metadata address");
        let cloud = Self(scene);
        cloud.cancel();
        cloud
    }

    pub fn answer(&self, body: &str) {
        let mut machines = MACHINES.lock().expect(UNPOISONED);
        for node in self.0.nodes() {
            machines.insert(node.clone(), Machine { answer: body.into(), polls: 0 });
        }
    }

    /// Only that node's answer changes.
    pub fn lifecycle(&self, node: &str, state: &str) {
        let machine = Machine { answer: state.into(), polls: 0 };
        MACHINES.lock().expect(UNPOISONED).insert(node.into(), machine);
    }

    pub fn cancel(&self) {
        self.announce(&[]);
    }

    /// Returns the time at which the node goes.
    pub fn schedule(&self, kind: &str, node: &str, seconds: i64) -> Timestamp {
        let now = Timestamp::from_second(Timestamp::now().as_second()).expect("now is a time");
        let time = now + SignedDuration::from_secs(seconds);
        self.announce(&[json!({
            "EventId": "C7061BAC-AFDC",
            "EventType": kind,
            "EventStatus": "Scheduled",
            "ResourceType": "VirtualMachine",
            "Resources": [format!("vm-{node}")],
            "NotBefore": DateTimePrinter::new().timestamp_to_rfc9110_string(&time).expect("a date"),
        })]);
        time
    }

    fn announce(&self, events: &[Value]) {
        self.answer(&json!({"DocumentIncarnation": 1, "Events": events}).to_string());
    }

    /// How often a node has asked since the answer last changed.
    pub fn polls(&self, node: &str) -> usize {
        MACHINES.lock().expect(UNPOISONED).get(node).map_or(0, |machine| machine.polls)
    }
}

fn answer(mut connection: &TcpStream) -> std::io::Result<()> {
    let lines = BufReader::new(connection).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let target = head.first().and_then(|line| line.strip_prefix("GET /")?.split_once('/'));
    let (node, path) = target.unwrap_or_default();
    let path = path.split(['?', ' ']).next().unwrap_or_default();
    let has_header = head.iter().any(|line| line.eq_ignore_ascii_case("Metadata: true"));
    let (status, body) = match MACHINES.lock().expect(UNPOISONED).get_mut(node) {
        Some(machine) if has_header => {
            machine.polls += 1;
            match path {
                "metadata/scheduledevents" => (200, machine.answer.clone()),
                "metadata/instance/compute/name" => (200, format!("vm-{node}")),
                _ => (404, String::new()),
            }
        }
        Some(machine) if path == "latest/meta-data/autoscaling/target-lifecycle-state" => {
            machine.polls += 1;
            (200, machine.answer.clone())
        }
        Some(_) if path == "latest/meta-data/instance-id" => (200, format!("i-{node}")),
        Some(_) if path.starts_with("latest/") => (404, String::new()),
        _ => (400, String::new()),
    };
    write!(connection, "HTTP/1.1 {status} \r\nConnection: close\r\n\r\n{body}")
}
