//! Fetches a server's `/metrics`, and nothing else: no proxy, and no redirect to another place.
//!
//! Nothing that this module returns holds a secret: not the token, not a URL's credentials or
//! query, and no part of a failed reply.

use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ureq::http::header::{AUTHORIZATION, CONTENT_LENGTH, LOCATION, TRANSFER_ENCODING};
use ureq::http::{HeaderValue, Response, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

/// The environment variable that holds a bearer token.
pub const TOKEN_VARIABLE: &str = "KVSCOPE_TOKEN";
const REPLY_BYTES: u64 = 16 << 20;

/// The system's authorities, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build")]
static TLS: LazyLock<TlsConfig> = LazyLock::new(|| {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::from(roots))
        .build()
});

/// Whether a source is meant as a URL, and not as a file.
pub fn is_url(source: &str) -> bool {
    source.contains("://")
}

pub struct Endpoint {
    /// The URL without its credentials and query, which is safe to show and to record.
    pub name: String,
    /// The URL up to its path, the path, and the query with its `?`.
    origin: String,
    path: String,
    query: String,
    authorization: Option<HeaderValue>,
    agent: Agent,
}

impl Endpoint {
    /// A URL with no path means `/metrics`. A fetch gives up after `timeout`.
    pub fn new(url: &str, timeout: Duration) -> Result<Self, String> {
        let malformed = || {
            "a URL is malformed; write it like http://localhost:8000/metrics, and percent-encode \
             any password"
                .to_owned()
        };
        let uri: Uri = url.trim().parse().map_err(|_| malformed())?;
        let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme));
        let scheme = scheme.ok_or("a URL must start with http:// or https://")?;
        let authority = uri.authority().ok_or_else(malformed)?.as_str();
        let address = authority.rsplit('@').next().unwrap_or_default();
        // A `/`, `?` or `#` in a password ends the authority, and would put the rest in the name.
        let is_split = url.matches('@').count() > authority.matches('@').count();
        let has_bad_port = uri.port().is_none() && uri.host() != Some(address);
        if is_split || has_bad_port || uri.host().is_none_or(str::is_empty) {
            return Err(malformed());
        }
        let path = if uri.path() == "/" { "/metrics" } else { uri.path() };
        let mut config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(timeout))
            .input_buffer_size(64 << 10)
            .output_buffer_size(32 << 10)
            .user_agent(concat!("kvscope/", env!("CARGO_PKG_VERSION")));
        if scheme == "https" {
            config = config.tls_config(TLS.clone());
        }
        Ok(Self {
            name: format!("{scheme}://{address}{path}"),
            origin: format!("{scheme}://{authority}"),
            path: path.into(),
            query: uri.query().map(|query| format!("?{query}")).unwrap_or_default(),
            // Credentials in the URL are meant for this server, and the client sends those.
            authorization: if address == authority { bearer_token()? } else { None },
            agent: config.build().into(),
        })
    }

    /// The text of the reply, or why there is none.
    pub fn fetch(&self) -> Result<String, String> {
        let mut reply = self.get(&self.path)?;
        if self.asks_for_a_slash(&reply) {
            reply = self.get(&format!("{}/", self.path))?;
        }
        let status = reply.status();
        let advice = match status {
            StatusCode::OK => {
                let headers = reply.headers();
                let is_framed =
                    [CONTENT_LENGTH, TRANSFER_ENCODING].iter().any(|it| headers.contains_key(it));
                let body = reply.body_mut().with_config().limit(REPLY_BYTES);
                let bytes = body.read_to_vec().map_err(describe)?;
                // The start of a number would pass for a counter that was reset.
                if !is_framed && bytes.last().is_some_and(u8::is_ascii_digit) {
                    return Err("the reply is cut off".into());
                }
                return String::from_utf8(bytes).map_err(|_| "the reply is not text".into());
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                format!("; put the server's token in {TOKEN_VARIABLE}")
            }
            StatusCode::NOT_FOUND => "; check the path, and SGLang's --enable-metrics".into(),
            _ if status.is_redirection() => "; redirects are not followed".into(),
            _ => String::new(),
        };
        Err(format!("HTTP {}{advice}", status.as_u16()))
    }

    fn get(&self, path: &str) -> Result<Response<Body>, String> {
        let mut request = self.agent.get(format!("{}{path}{}", self.origin, self.query));
        if let Some(token) = &self.authorization {
            request = request.header(AUTHORIZATION, token);
        }
        request.header("Accept", "text/plain").call().map_err(describe)
    }

    /// Some releases of both engines answer `/metrics` with a redirect to `/metrics/`.
    fn asks_for_a_slash(&self, reply: &Response<Body>) -> bool {
        let location = reply.headers().get(LOCATION).and_then(|value| value.to_str().ok());
        let place = location.and_then(|location| location.split('?').next()?.strip_suffix('/'));
        reply.status().is_redirection()
            && place.is_some_and(|it| it == self.name || it == self.path)
    }
}

fn bearer_token() -> Result<Option<HeaderValue>, String> {
    let token = std::env::var_os(TOKEN_VARIABLE).unwrap_or_default();
    let token = token.to_string_lossy();
    if token.trim().is_empty() {
        return Ok(None);
    }
    let mut header = HeaderValue::from_str(&format!("Bearer {}", token.trim()))
        .map_err(|_| format!("{TOKEN_VARIABLE} holds a character that a token cannot have"))?;
    header.set_sensitive(true);
    Ok(Some(header))
}

fn describe(error: ureq::Error) -> String {
    use ureq::Error;
    let untrusted = |error: &rustls::Error| match error {
        rustls::Error::InvalidCertificate(_) => {
            format!("{error}; to trust another authority, set SSL_CERT_FILE")
        }
        _ => format!("TLS failed: {error}"),
    };
    match error {
        Error::Timeout(_) => "timed out".into(),
        Error::HostNotFound => "no such host".into(),
        Error::BodyExceedsLimit(_) => {
            format!("the reply is over the limit of {} MiB", REPLY_BYTES >> 20)
        }
        Error::Rustls(error) => untrusted(&error),
        Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(error) => untrusted(error),
            None if error.kind() == io::ErrorKind::UnexpectedEof => "the reply is cut off".into(),
            None if error.raw_os_error().is_some() => error.kind().to_string(),
            None => error.to_string(),
        },
        Error::Protocol(_) | Error::LargeResponseHeader(..) => "the reply is not HTTP".into(),
        // Their texts may quote the URL.
        _ => "cannot connect".into(),
    }
}
