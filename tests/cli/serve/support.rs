//! A server of our own on loopback, and just enough of an HTTP client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::support::Sandbox;

const PATIENCE: Duration = Duration::from_secs(60);
pub const SCENARIO: &str = "
engine: {block_size: 4, num_gpu_blocks: 100000, max_model_len: 200000}
timing: {kind: constant, pass_ms: 1}";

pub struct Server {
    child: Child,
    stderr: BufReader<ChildStderr>,
    pub cluster: Port,
    pub sandbox: Sandbox,
}

pub struct Port(pub String);

pub struct Reply {
    pub status: u16,
    pub head: Vec<String>,
    body: BufReader<TcpStream>,
}

impl Server {
    /// `arguments` are split at spaces.
    pub fn start(arguments: &str) -> Self {
        Self::start_by(arguments, |command| command)
    }

    /// It may have only this many files open.
    pub fn start_with_files(files: u32, arguments: &str) -> Self {
        Self::start_by(arguments, |command| {
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!(r#"ulimit -n {files} && exec "$0" "$@""#)]);
            shell.arg(command.get_program()).args(command.get_args());
            shell.current_dir(command.get_current_dir().unwrap());
            shell
        })
    }

    fn start_by(arguments: &str, wrap: impl FnOnce(Command) -> Command) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("s.yaml", SCENARIO);
        let mut command =
            wrap(sandbox.command(&format!("serve s.yaml --port 0 --json {arguments}")));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let mut server = Self { child, stderr, cluster: Port(String::new()), sandbox };
        server.cluster = server.next_port();
        server
    }

    /// The rest of the next line of stderr that has `text`.
    pub fn read_past(&mut self, text: &str) -> String {
        let mut lines = self.stderr.by_ref().lines().map(Result::unwrap);
        let line = lines.find(|line| line.contains(text)).unwrap_or_else(|| panic!("no {text}"));
        line.split_once(text).unwrap().1.into()
    }

    /// The next that it announces.
    pub fn next_port(&mut self) -> Port {
        Port(self.read_past("http://"))
    }

    /// Sends SIGTERM, and waits until it has been heard.
    pub fn terminate(&mut self) {
        assert!(Command::new("kill").arg(self.child.id().to_string()).status().unwrap().success());
        self.read_past("stopping");
    }

    /// Waits for a clean exit.
    pub fn report(&mut self) -> Value {
        let report = serde_json::from_reader(self.child.stdout.take().unwrap()).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
        report
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Port {
    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.0).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// HTTP/1.0, so that a body is whatever comes before the end. Each header ends its own line.
    fn open_with(&self, method: &str, path: &str, headers: &str, body: &str) -> TcpStream {
        let (mut stream, length) = (self.connect(), body.len());
        let head = format!("{method} {path} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n");
        stream.write_all((head + body).as_bytes()).unwrap();
        stream
    }

    pub fn open(&self, method: &str, path: &str, body: &str) -> TcpStream {
        self.open_with(method, path, "", body)
    }

    pub fn send(&self, method: &str, path: &str, body: &str) -> Reply {
        Reply::read(self.open(method, path, body))
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &body.to_string())
    }

    pub fn post_with(&self, path: &str, header: &str, body: &Value) -> Reply {
        Reply::read(self.open_with("POST", path, &format!("{header}\r\n"), &body.to_string()))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    pub fn chat(&self, body: &Value) -> Reply {
        self.post("/v1/chat/completions", body)
    }

    pub fn complete(&self, body: &Value) -> Reply {
        self.post("/v1/completions", body)
    }

    /// The sum over all series of this name, which may go on with its first labels.
    pub fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").text();
        let start = format!("vllm:{name}{}", if name.contains('{') { "" } else { "{" });
        let series: Vec<_> = text.lines().filter(|line| line.starts_with(&start)).collect();
        assert!(!series.is_empty(), "no {name} in {text}");
        series.iter().map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    #[track_caller]
    pub fn await_metric(&self, name: &str, value: f64) {
        let reached = (0..6000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            self.metric(name) == value
        });
        assert!(reached, "{name} is {}, not {value}", self.metric(name));
    }
}

impl Reply {
    pub fn read(stream: TcpStream) -> Self {
        let mut body = BufReader::new(stream);
        let lines = body.by_ref().lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        Self { status: head[0].split(' ').nth(1).unwrap().parse().unwrap(), head, body }
    }

    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// None at `[DONE]`.
    pub fn chunk(&mut self) -> Option<Value> {
        let line = self.body.by_ref().lines().map(Result::unwrap).find(|line| !line.is_empty());
        let line = line.expect("a stream ends with [DONE]");
        let data = line.strip_prefix("data: ").unwrap();
        (data != "[DONE]").then(|| serde_json::from_str(data).expect(data))
    }

    pub fn chunks(mut self) -> Vec<Value> {
        std::iter::from_fn(|| self.chunk()).collect()
    }
}
