//! How late tokens reach a client on loopback, against their simulated times.
//!
//! `cargo bench --bench serve -- [PASS_MS]...`
//!
//! Each round keeps 1,000 streams open on a new server of 8 workers whose passes take a constant
//! time. The client is one thread of this process, and its own delays count as lateness.

use std::io::{BufRead, BufReader, ErrorKind};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

const STREAMS: u32 = 1000;
const WORKERS: u32 = 8;
/// The streams open over the first second, and each lasts this long.
const STREAM_MS: f64 = 8000.0;
const PASS_MS: [f64; 7] = [50.0, 33.0, 25.0, 20.0, 14.0, 10.0, 7.0];
const TARGET_MS: f64 = 5.0;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn unix_nanos() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

/// When each token was due, and when it came.
async fn stream(address: String, index: u32, pass_ms: f64) -> anyhow::Result<Vec<(u64, u64)>> {
    // Constant passes keep their phase, so the workers' first requests are spread over one pass.
    let stagger = pass_ms * f64::from(index.min(WORKERS)) / f64::from(WORKERS);
    let start_ms = stagger + f64::from(index.saturating_sub(WORKERS));
    tokio::time::sleep(Duration::from_secs_f64(start_ms / 1000.0)).await;
    let tokens = (STREAM_MS / pass_ms) as u32;
    let body = format!(
        r#"{{"messages": [{{"role": "user", "content": "Stream {index}"}}], "max_tokens": {tokens},
            "stream": true, "stream_options": {{"include_due_time": true}}}}"#
    );
    let head = "POST /v1/chat/completions HTTP/1.1\r\nHost: kvscope\r\nConnection: close";
    let request = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let socket = TcpStream::connect(address).await?;
    socket.writable().await?;
    ensure!(socket.try_write(request.as_bytes())? == request.len(), "a short write");

    let (mut times, mut unread, mut buffer) = (Vec::new(), String::new(), [0; 4096]);
    loop {
        socket.readable().await?;
        match socket.try_read(&mut buffer) {
            Ok(0) => break,
            Ok(length) => unread.push_str(std::str::from_utf8(&buffer[..length])?),
            Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
            Err(error) => return Err(error.into()),
        }
        let (now, whole) = (unix_nanos(), unread.rfind('\n').map_or(0, |end| end + 1));
        for line in unread.drain(..whole).as_str().lines() {
            if let Some((_, due)) = line.rsplit_once(':').filter(|at| at.0.ends_with("due_ns\"")) {
                times.push((due.trim_end_matches('}').parse()?, now));
            }
        }
    }
    ensure!(times.len() == tokens as usize, "{} tokens of {tokens}", times.len());
    Ok(times)
}

/// Every lateness, in ms and sorted, from the time when all streams were running.
async fn round(pass_ms: f64) -> anyhow::Result<Vec<f64>> {
    let timing = format!("timing={{kind: constant, pass_ms: {pass_ms}}}");
    let mut command = Command::new(env!("CARGO_BIN_EXE_kvscope"));
    command.args(["serve", "steady", "--headless", "--port", "0", "--set", &timing]);
    command.args([
        "--set",
        &format!("cluster={{workers: {WORKERS}}}"),
        "--set",
        "router={kind: round_robin}",
    ]);
    command.args(["--set", "engine={num_gpu_blocks: 100000}"]);
    let mut server = Server(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
    let mut line = String::new();
    BufReader::new(server.0.stdout.as_mut().context("no stdout")?).read_line(&mut line)?;
    let (_, address) = line.trim().split_once("http://").context("the server did not start")?;

    let streams: JoinSet<_> = (0..STREAMS).map(|at| stream(address.into(), at, pass_ms)).collect();
    let streams = streams.join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?;
    let from = streams.iter().map(|times| times[0].0).max().unwrap_or(0);
    let until = streams.iter().map(|times| times[times.len() - 1].0).min().unwrap_or(0);
    let counted = streams.iter().flatten().filter(|(due, _)| (from..until).contains(due));
    let mut late: Vec<_> =
        counted.map(|&(due, came)| came.saturating_sub(due) as f64 / 1e6).collect();
    ensure!(!late.is_empty(), "the streams never all ran at once");
    late.sort_by(f64::total_cmp);
    Ok(late)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    let given: Vec<f64> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    let mut held = 0.0_f64;
    println!("pass ms  tokens/s  lateness in ms: p50     p99     max");
    for &pass_ms in if given.is_empty() { &PASS_MS[..] } else { &given } {
        let late = round(pass_ms).await?;
        let [p50, p99, max] = [50, 99, 100].map(|share| late[(late.len() - 1) * share / 100]);
        let rate = f64::from(STREAMS) * 1000.0 / pass_ms;
        println!("{pass_ms:7} {rate:9.0} {p50:20.2} {p99:7.2} {max:7.2}");
        held = held.max(if p99 <= TARGET_MS { rate } else { 0.0 });
    }
    println!("the highest rate with p99 within {TARGET_MS} ms: {held:.0} tokens/s");
    Ok(())
}
