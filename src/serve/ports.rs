//! Opens the server's sockets: the cluster's, and on request each worker's own.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use zeromq::{PubSocket, Socket, ZmqError};

use super::api::{self, Api};
use super::config::context_of;
use super::kv_events::Notice;
use crate::cluster::{Group, WorkerStatus};
use crate::router::Place;

/// Room for every client of a load generator to connect at once.
const BACKLOG: u32 = 4096;

pub struct Ports {
    pub api: Arc<Api>,
    pub host: IpAddr,
    /// Where the workers' HTTP ports start, and their KV event ports. 0 takes any that are free.
    pub first_worker_port: Option<u16>,
    pub first_kv_port: Option<u16>,
    pub groups: Vec<Group>,
    pub kv_notices: mpsc::UnboundedSender<Notice>,
    /// Turns true when no more connections are to be taken.
    pub draining: watch::Receiver<bool>,
    /// Each ends when its port has drained.
    pub servers: JoinSet<io::Result<()>>,
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let two servers share a port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn cannot_listen(address: SocketAddr, flag: &str, error: &io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::AddrInUse => anyhow!(
            "cannot listen on {address}: the port is already in use; stop what holds it, or \
             choose another with {flag} (0 takes any that is free)"
        ),
        _ => anyhow!("cannot listen on {address}: {error}"),
    }
}

impl Ports {
    fn address(&self, first: u16, offset: u32, flag: &str) -> anyhow::Result<SocketAddr> {
        let port = u16::try_from(offset).ok().and_then(|offset| first.checked_add(offset));
        let port = if first == 0 { Some(0) } else { port };
        let port =
            port.with_context(|| format!("{flag} {first} leaves too few ports below 65536"))?;
        Ok(SocketAddr::new(self.host, port))
    }

    /// Serves the whole cluster, or one worker of it.
    pub fn open_http(
        &mut self,
        first: u16,
        worker: Option<&WorkerStatus>,
    ) -> anyhow::Result<SocketAddr> {
        let groups = worker.map_or(&self.groups[..], |at| &self.groups[at.group..=at.group]);
        let context = groups.iter().map(context_of).max().unwrap_or(1);
        let worker = worker.map(|worker| worker.id);
        let flag = if worker.is_some() { "--worker-ports" } else { "--port" };
        let address = self.address(first, worker.unwrap_or(0), flag)?;
        let listener = listen(address).map_err(|error| cannot_listen(address, flag, &error))?;
        let address = listener.local_addr()?;
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        let mut draining = self.draining.clone();
        let server = axum::serve(listener, api::routes(Arc::clone(&self.api), worker, context))
            .with_graceful_shutdown(async move { _ = draining.wait_for(|&is| is).await });
        self.servers.spawn(server.into_future());
        Ok(address)
    }

    /// Opens what was asked for, and says where, a line for each socket.
    pub async fn open_worker(&mut self, worker: &WorkerStatus) -> anyhow::Result<Vec<String>> {
        let (id, mut lines) = (worker.id, Vec::new());
        if let Some(first) = self.first_worker_port {
            lines.push(format!("worker {id} on http://{}", self.open_http(first, Some(worker))?));
        }
        let Some(first) = self.first_kv_port else { return Ok(lines) };
        let stride = self.groups.iter().filter_map(|group| group.engine.dp_size).max().unwrap_or(1);
        let block_size = self.groups[worker.group].engine.block_size.unwrap_or(1);
        for rank in 0..worker.ranks {
            let address = self.address(first, id * stride + rank, "--kv-events")?;
            let mut socket = PubSocket::new();
            let endpoint =
                socket.bind(&format!("tcp://{address}")).await.map_err(|why| match why {
                    ZmqError::Network(error) => cannot_listen(address, "--kv-events", &error),
                    why => anyhow!("cannot publish on {address}: {why}"),
                })?;
            lines.push(format!("worker {id} rank {rank} KV events on {endpoint}"));
            let place = Place { worker: id, rank };
            _ = self.kv_notices.send(Notice::Opened { place, block_size, socket });
        }
        Ok(lines)
    }
}
