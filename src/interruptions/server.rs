//! Calls to a metadata server: through no proxy, after no redirect, and bounded in size and time.

use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, StatusCode, Uri, header};
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use super::notice::ParseError;

pub const MAX_BODY_BYTES: usize = 256 << 10;
pub const TIMEOUT: Duration = Duration::from_secs(3);

/// Where a metadata server is: `http://`, an IP address, and perhaps a port and a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetadataUrl(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MetadataUrlError {
    #[error("must be http:// and an address, with no user, query or fragment")]
    Form,
    /// Resolving a name takes a thread, which a node that is out of PIDs cannot give.
    #[error("the host must be an IP address, not a name")]
    Name,
}

impl FromStr for MetadataUrl {
    type Err = MetadataUrlError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri: Uri = text.parse().map_err(|_| MetadataUrlError::Form)?;
        let (Some("http"), Some(host)) = (uri.scheme_str(), uri.host()) else {
            return Err(MetadataUrlError::Form);
        };
        // A port that cannot be read would silently become 80.
        let bad_port = uri.port().is_none() && uri.authority().is_some_and(|whole| whole != host);
        if bad_port || text.contains(['@', '?', '#']) {
            return Err(MetadataUrlError::Form);
        }
        IpAddr::from_str(host.trim_matches(['[', ']'])).map_err(|_| MetadataUrlError::Name)?;
        Ok(Self(text.trim_end_matches('/').into()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PollError {
    #[error("cannot reach the metadata server: {0}")]
    Unreachable(String),
    #[error("the metadata server did not answer within {} s", TIMEOUT.as_secs())]
    TimedOut,
    #[error("the metadata server answered {0}")]
    Status(StatusCode),
    #[error("the metadata server's answer is larger than {} KiB", MAX_BODY_BYTES >> 10)]
    TooLarge,
    #[error("the metadata server's answer makes no sense: {0}")]
    ParseError(#[from] ParseError),
    #[error(
        "the request for a token got no answer; from a pod's network that takes a hop limit of 2, \
         so raise the instance's or set agent.hostNetwork"
    )]
    HopLimit,
}

pub struct Server {
    base: MetadataUrl,
    client: Client<HttpConnector, Empty<Bytes>>,
}

impl Server {
    pub fn new(base: &MetadataUrl) -> Self {
        Self { base: base.clone(), client: Client::builder(TokioExecutor::new()).build_http() }
    }

    /// The body of a 200.
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        header: Option<(&str, &str)>,
    ) -> Result<String, PollError> {
        let answer = tokio::time::timeout(TIMEOUT, self.call_patiently(method, path, header));
        answer.await.map_err(|_| PollError::TimedOut)?
    }

    /// The caller bounds the time.
    pub async fn call_patiently(
        &self,
        method: Method,
        path: &str,
        own_header: Option<(&str, &str)>,
    ) -> Result<String, PollError> {
        let length = (method == Method::PUT).then_some((header::CONTENT_LENGTH.as_str(), "0"));
        let request = Request::builder().method(method).uri(format!("{}{path}", self.base.0));
        let headers = own_header.into_iter().chain(length);
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let request = request.body(Empty::new()).map_err(|error| unreachable(&error))?;
        let response = self.client.request(request).await.map_err(|error| unreachable(&error))?;
        let status = response.status();
        // Read whatever the status, or the connection could not be used again.
        let body = Limited::new(response.into_body(), MAX_BODY_BYTES).collect().await;
        match body {
            _ if status != StatusCode::OK => Err(PollError::Status(status)),
            Ok(body) => Ok(String::from_utf8_lossy(&body.to_bytes()).into_owned()),
            Err(error) if error.is::<LengthLimitError>() => Err(PollError::TooLarge),
            Err(error) => Err(unreachable(&*error)),
        }
    }
}

fn unreachable(error: &(dyn std::error::Error + 'static)) -> PollError {
    PollError::Unreachable(crate::model::root_cause(error))
}
