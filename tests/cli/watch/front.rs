//! What stands before a server on loopback: it can add TLS, hang, or give any reply.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use rcgen::{CertifiedKey, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// Self-signed, and made anew in each run.
pub static IDENTITY: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());

#[derive(Clone)]
pub enum Answer {
    /// Passes the request on to this address.
    From(String),
    /// A status with any further headers, and a body.
    With(String, String),
    Never,
}

pub struct Front {
    pub url: String,
    answer: Arc<Mutex<Answer>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Front {
    pub fn start(scheme: &str, answer: Answer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let front = Self { url, answer: Arc::new(answer.into()), requests: Arc::default() };
        let (answer, requests) = (front.answer.clone(), front.requests.clone());
        let tls = (scheme == "https").then(tls);
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let answer = answer.lock().unwrap().clone();
                _ = match tls.clone().map(|config| ServerConnection::new(config).unwrap()) {
                    Some(tls) => reply(StreamOwned::new(tls, socket), answer, &requests),
                    None => reply(socket, answer, &requests),
                };
            }
        });
        front
    }

    pub fn answer(&self, answer: Answer) {
        *self.answer.lock().unwrap() = answer;
    }

    /// The head of each so far, in lower case.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

#[expect(deprecated, reason = "it is the provider that kvscope has")]
fn tls() -> Arc<ServerConfig> {
    let key = PrivateKeyDer::try_from(IDENTITY.signing_key.serialize_der()).unwrap();
    let certificate = IDENTITY.cert.der().clone();
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    config.with_single_cert(vec![certificate], key).unwrap().into()
}

fn reply(
    mut client: impl Read + Write,
    answer: Answer,
    requests: &Mutex<Vec<String>>,
) -> io::Result<()> {
    let (mut head, mut reader) = (String::new(), BufReader::new(&mut client));
    while reader.read_line(&mut head)? > 2 {}
    requests.lock().unwrap().push(head.to_lowercase());
    match answer {
        Answer::From(address) => {
            let mut server = TcpStream::connect(address)?;
            server.write_all(head.replacen("\r\n", "\r\nConnection: close\r\n", 1).as_bytes())?;
            io::copy(&mut server, &mut client)?;
        }
        Answer::With(status, body) => {
            let headers = format!("Connection: close\r\nContent-Length: {}", body.len());
            write!(client, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}")?;
        }
        Answer::Never => _ = client.read(&mut [0])?,
    }
    client.flush()
}
