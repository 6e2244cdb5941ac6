//! A metadata server on loopback that is as strict about headers as the real ones.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::interruptions::in_service::InService;
use crate::interruptions::poll::Poller;
use crate::interruptions::server::MetadataUrl;

pub const TOKEN: &str = "/latest/api/token";
pub const SPOT: &str = "/latest/meta-data/spot/instance-action";
pub const AZURE: &str = "/metadata/scheduledevents?api-version=2020-07-01";
pub const AZURE_NAME: &str = "/metadata/instance/compute/name?api-version=2021-02-01&format=text";
pub const PREEMPTED: &str = "/computeMetadata/v1/instance/preempted";

#[derive(Clone, Debug)]
pub enum Reply {
    Status(u16),
    Body(String),
    /// These bytes, and then the connection is closed.
    Raw(String),
    /// These bytes, and then silence.
    Stall(&'static str),
}

pub fn body(text: impl ToString) -> Reply {
    Reply::Body(text.to_string())
}

#[derive(Default)]
pub struct Script {
    /// By path. The last reply is repeated; a path with none is a 404.
    replies: HashMap<String, VecDeque<Reply>>,
    /// The one AWS token that is good. With none, no token is needed.
    pub token: Option<String>,
    /// Method and path.
    pub calls: Vec<String>,
}

pub struct Fake {
    pub url: String,
    pub script: Arc<Mutex<Script>>,
    /// The machine's, which all of its pollers share.
    pub state_dir: TempDir,
    pub boot: &'static str,
}

impl Fake {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let fake = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            script: Arc::default(),
            state_dir: TempDir::new().unwrap(),
            boot: "first",
        };
        let script = Arc::clone(&fake.script);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream, Arc::clone(&script)));
            }
        });
        fake
    }

    pub async fn aws() -> Self {
        let fake = Self::start().await;
        fake.issue_token("first");
        fake
    }

    pub fn issue_token(&self, token: &str) {
        self.script.lock().unwrap().token = Some(token.into());
        self.serve(TOKEN, [body(token)]);
    }

    pub fn serve(&self, path: &str, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().unwrap().replies.insert(path.into(), replies.into_iter().collect());
    }

    pub fn calls(&self) -> Vec<String> {
        self.script.lock().unwrap().calls.clone()
    }

    /// For the Azure machine `spot_1`.
    pub fn poller(&self) -> Poller {
        self.poller_for(Some("azure:///s/1/virtualMachineScaleSets/spot/virtualMachines/1"))
    }

    pub fn poller_for(&self, provider_id: Option<&str>) -> Poller {
        let in_service = InService::open(self.state_dir.path(), self.boot);
        Poller::new(&self.url.parse::<MetadataUrl>().unwrap(), provider_id, in_service)
    }
}

impl Script {
    fn reply(&mut self, head: &[String]) -> Reply {
        let [method, path, _] = head[0].split(' ').collect::<Vec<_>>()[..] else { panic!() };
        self.calls.push(format!("{method} {path}"));
        let has = |header: &str| head.iter().any(|line| line.eq_ignore_ascii_case(header));
        let refusal = match (method, path.split('/').nth(1).unwrap()) {
            ("PUT", "latest") => {
                (!has("X-aws-ec2-metadata-token-ttl-seconds: 21600")).then_some(400)
            }
            ("GET", _) if path == TOKEN => Some(405),
            ("GET", "latest") => (self.token.as_ref())
                .filter(|token| !has(&format!("X-aws-ec2-metadata-token: {token}")))
                .map(|_| 401),
            ("GET", "metadata") => (!has("Metadata: true")).then_some(400),
            ("GET", "computeMetadata") => (!has("Metadata-Flavor: Google")).then_some(403),
            _ => Some(405),
        };
        match (refusal, self.replies.get_mut(path)) {
            (Some(status), _) => Reply::Status(status),
            (None, None) => Reply::Status(404),
            (None, Some(replies)) if replies.len() == 1 => replies[0].clone(),
            (None, Some(replies)) => replies.pop_front().unwrap(),
        }
    }
}

async fn answer(stream: TcpStream, script: Arc<Mutex<Script>>) -> std::io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let (mut lines, mut head) = (BufReader::new(reader).lines(), Vec::new());
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        head.push(line);
    }
    if head.is_empty() {
        return Ok(());
    }
    let whole = |status, body: &str| {
        let length = body.len();
        format!(
            "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        )
    };
    let reply = script.lock().unwrap().reply(&head);
    let text = match reply {
        Reply::Status(status) => whole(status, ""),
        Reply::Body(body) => whole(200, &body),
        Reply::Raw(text) => text,
        Reply::Stall(start) => {
            writer.write_all(start.as_bytes()).await?;
            return std::future::pending().await;
        }
    };
    writer.write_all(text.as_bytes()).await
}
