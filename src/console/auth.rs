//! Checks each request's host, origin and token, so that other sites and other users of this machine
//! cannot use the caller's credentials.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rustix::rand::{GetRandomFlags, getrandom};
use subtle::ConstantTimeEq;

const HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

pub struct RequestAuth {
    address: SocketAddr,
    token: String,
}

impl RequestAuth {
    pub fn new(address: SocketAddr) -> io::Result<Self> {
        // The kernel never cuts a request of up to 256 bytes short.
        let mut secret = [0u8; 24];
        getrandom(&mut secret, GetRandomFlags::empty())?;
        Ok(Self { address, token: BASE64_URL_SAFE_NO_PAD.encode(secret) })
    }

    /// A browser sends no fragment, so the token shows in no log or referrer.
    pub fn link(&self) -> String {
        format!("http://{}/#token={}", self.address, self.token)
    }

    fn refusal(&self, request: &Request) -> Option<(StatusCode, &'static str)> {
        let get = |name| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
        let host = get(header::HOST).unwrap_or_default();
        let own_origin = format!("http://{host}");
        let token = get(header::AUTHORIZATION).and_then(|it| it.strip_prefix("Bearer "));
        let has_token = token.is_some_and(|it| it.as_bytes().ct_eq(self.token.as_bytes()).into());
        if !is_loopback(host) {
            Some((StatusCode::FORBIDDEN, "the console answers only under a loopback name"))
        } else if get(header::ORIGIN).map_or(request.method() != Method::GET, |it| it != own_origin)
        {
            Some((StatusCode::FORBIDDEN, "the request does not come from the console's page"))
        } else if request.uri().path().starts_with("/api/") && !has_token {
            Some((StatusCode::UNAUTHORIZED, "the token is missing or from another launch"))
        } else {
            None
        }
    }
}

/// On any port, since a tunnel may have another. Any other name may be a site that points at us.
fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = name.map_or(host, |(name, _)| name);
    let address = name.trim_start_matches('[').trim_end_matches(']').parse::<std::net::IpAddr>();
    name == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

pub async fn check_request(
    State(auth): State<Arc<RequestAuth>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match auth.refusal(&request) {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_needs_the_host_the_origin_and_the_token() {
        let auth = RequestAuth::new(([127, 0, 0, 1], 80).into()).unwrap();
        let status = |host: &str, origin: Option<&str>, token: &str| {
            let mut request = Request::post("/api/decide").header("host", host);
            if let Some(origin) = origin {
                request = request.header("origin", format!("http://{origin}"));
            }
            let request = request.header("authorization", format!("Bearer {token}"));
            auth.refusal(&request.body(().into()).unwrap()).map_or(200, |(code, _)| code.as_u16())
        };
        for host in ["127.0.0.1:80", "localhost:8080", "[::1]:80", "localhost"] {
            assert_eq!(status(host, Some(host), &auth.token), 200, "{host}");
            assert_eq!(status(host, Some(host), ""), 401);
            assert_eq!(status(host, Some("localhost:1"), &auth.token), 403);
            assert_eq!(status(host, None, &auth.token), 403);
        }
        for host in ["example.com:80", "localhost.example.com", "127.0.0.1.example.com:80", ""] {
            assert_eq!(status(host, Some(host), &auth.token), 403, "{host}");
        }
        assert_ne!(RequestAuth::new(auth.address).unwrap().token, auth.token);
    }
}
