//! Asks each cloud in the way that it wants to be asked.

use std::convert::Infallible;
use std::time::Duration;

use http::{Method, StatusCode};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, sleep, timeout};

use super::in_service::InService;
use super::notice::{InterruptionNotice, MetadataFeed, ParseError, ParsedNotices};
use super::server::{MetadataUrl, PollError, Server};
use super::{aws, azure, gcp};

const AWS_TOKEN_LIFETIME: (&str, &str) = ("X-aws-ec2-metadata-token-ttl-seconds", "21600");
const MAX_TOKEN_BYTES: usize = 1024;
/// So that feeds do not queue up behind one hanging request for a token after another.
const TOKEN_RETRY: Duration = Duration::from_secs(1);
const AZURE_HEADER: Option<(&str, &str)> = Some(("Metadata", "true"));
const AZURE_EVENTS: &str = "/metadata/scheduledevents?api-version=2020-07-01";
const AZURE_NAME: &str = "/metadata/instance/compute/name?api-version=2021-02-01&format=text";
/// Azure switches the service on at the first request, whose answer can take two minutes.
const AZURE_WARM_UP: Duration = Duration::from_secs(150);
const THROTTLED_PAUSE: Duration = Duration::from_secs(3);

/// The outcome of one poll. With a fault, a notice that is missing from it may still stand.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PollResult {
    pub notices: Vec<InterruptionNotice>,
    pub fault: Option<PollError>,
}

enum Token {
    Wanted,
    Held(String),
    Failed(PollError, Instant),
}

pub struct Poller {
    server: Server,
    aws_token: Mutex<Token>,
    aws_in_service: InService,
    azure_machine: OnceCell<String>,
}

impl Poller {
    pub fn new(base: &MetadataUrl, provider_id: Option<&str>, aws_in_service: InService) -> Self {
        Self {
            server: Server::new(base),
            aws_token: Mutex::new(Token::Wanted),
            aws_in_service,
            azure_machine: OnceCell::new_with(provider_id.and_then(azure::machine_in)),
        }
    }

    pub async fn follow(&self, feed: MetadataFeed, on_reading: impl Fn(PollResult)) -> Infallible {
        let interval = Duration::from_secs(match feed {
            MetadataFeed::AzureEvents
            | MetadataFeed::GcpPreempted
            | MetadataFeed::GcpMaintenance => 1,
            MetadataFeed::AwsSpot | MetadataFeed::AwsLifecycle => 2,
            MetadataFeed::AwsMaintenance | MetadataFeed::AwsRebalance => 5,
        });
        // Beside the polls, which must not wait that long for a request that has simply been lost.
        let warm_up = async {
            if feed == MetadataFeed::AzureEvents {
                let first = self.server.call_patiently(Method::GET, AZURE_EVENTS, AZURE_HEADER);
                drop(timeout(AZURE_WARM_UP, first).await);
            }
        };
        let polls = async {
            loop {
                let reading = self.read(feed).await;
                let throttled =
                    reading.fault == Some(PollError::Status(StatusCode::TOO_MANY_REQUESTS));
                on_reading(reading);
                sleep(if throttled { interval + THROTTLED_PAUSE } else { interval }).await;
            }
        };
        futures::future::join(warm_up, polls).await.1
    }

    pub async fn read(&self, feed: MetadataFeed) -> PollResult {
        match self.entries(feed).await {
            Ok(entries) => PollResult {
                fault: entries.iter().find_map(|entry| Some(entry.clone().err()?.into())),
                notices: entries.into_iter().flatten().collect(),
            },
            Err(fault) => PollResult { notices: Vec::new(), fault: Some(fault) },
        }
    }

    async fn entries(&self, feed: MetadataFeed) -> Result<ParsedNotices, PollError> {
        match feed {
            MetadataFeed::AwsSpot => self.aws("spot/instance-action", aws::spot).await,
            MetadataFeed::AwsLifecycle => {
                let parse = |body: &str| aws::lifecycle(body, &self.aws_in_service);
                self.aws("autoscaling/target-lifecycle-state", parse).await
            }
            MetadataFeed::AwsMaintenance => {
                self.aws("events/maintenance/scheduled", aws::maintenance).await
            }
            MetadataFeed::AwsRebalance => {
                self.aws("events/recommendations/rebalance", aws::rebalance).await
            }
            MetadataFeed::AzureEvents => self.azure().await,
            MetadataFeed::GcpPreempted => Ok(gcp::preempted(&self.gcp("preempted").await?)?),
            MetadataFeed::GcpMaintenance => {
                Ok(gcp::maintenance(&self.gcp("maintenance-event").await?)?)
            }
        }
    }

    async fn gcp(&self, key: &str) -> Result<String, PollError> {
        let path = format!("/computeMetadata/v1/instance/{key}");
        self.server.call(Method::GET, &path, Some(("Metadata-Flavor", "Google"))).await
    }

    async fn azure(&self) -> Result<ParsedNotices, PollError> {
        let get = |path| self.server.call(Method::GET, path, AZURE_HEADER);
        let ask = async || Ok::<_, PollError>(azure::machine_name(&get(AZURE_NAME).await?)?);
        let machine = self.azure_machine.get_or_try_init(ask).await?;
        Ok(azure::events(&get(AZURE_EVENTS).await?, machine)?)
    }

    async fn aws(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<ParsedNotices, ParseError>,
    ) -> Result<ParsedNotices, PollError> {
        let mut token = self.aws_token(None).await;
        let mut answer = self.aws_get(key, &token).await;
        if let (Ok(expired), Err(PollError::Status(StatusCode::UNAUTHORIZED))) = (&token, &answer) {
            token = self.aws_token(Some(expired)).await;
            answer = self.aws_get(key, &token).await;
        }
        match (answer, &token) {
            (Ok(body), _) => Ok(parse(&body)?),
            (Err(PollError::Status(StatusCode::NOT_FOUND)), Ok(_)) => Ok(Vec::new()),
            // Any web server says 404. Only from this one does it mean that there is no notice.
            (Err(PollError::Status(StatusCode::NOT_FOUND)), Err(_)) => {
                self.aws_get("instance-id", &token).await.map(|_| Vec::new())
            }
            (Err(PollError::Status(StatusCode::UNAUTHORIZED)), Err(PollError::TimedOut)) => {
                Err(PollError::HopLimit)
            }
            (Err(PollError::Status(StatusCode::UNAUTHORIZED)), Err(cause)) => Err(cause.clone()),
            (Err(error), _) => Err(error),
        }
    }

    /// Without a token it asks all the same, which works where IMDSv1 is allowed.
    async fn aws_get(
        &self,
        key: &str,
        token: &Result<String, PollError>,
    ) -> Result<String, PollError> {
        let header = token.as_deref().ok().map(|token| ("X-aws-ec2-metadata-token", token));
        self.server.call(Method::GET, &format!("/latest/meta-data/{key}"), header).await
    }

    async fn aws_token(&self, expired: Option<&String>) -> Result<String, PollError> {
        let mut state = self.aws_token.lock().await;
        match &*state {
            Token::Held(token) if Some(token) != expired => return Ok(token.clone()),
            Token::Failed(error, at) if at.elapsed() < TOKEN_RETRY => return Err(error.clone()),
            _ => {}
        }
        let answer = self.server.call(Method::PUT, "/latest/api/token", Some(AWS_TOKEN_LIFETIME));
        let token = answer.await.and_then(|body| {
            let token = body.trim();
            let valid = (1..=MAX_TOKEN_BYTES).contains(&token.len())
                && token.bytes().all(|byte| byte.is_ascii_graphic());
            // Not quoted, since it might be a credential after all.
            let got = format!("{} bytes of something else", body.len());
            if valid { Ok(token.to_owned()) } else { Err(ParseError::new("a token", got).into()) }
        });
        *state = match &token {
            Ok(token) => Token::Held(token.clone()),
            Err(error) => Token::Failed(error.clone(), Instant::now()),
        };
        token
    }
}
