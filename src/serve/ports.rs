//! Opens the server's sockets: the cluster's, and on request each worker's own.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use zeromq::{PubSocket, RouterSocket, Socket, ZmqError};

use super::api::{self, Api};
use super::config::context_of;
use super::http::{Listener, Roster};
use super::kv_events::{Notice, Outlet};
use crate::cluster::{Group, WorkerStatus};
use crate::router::Place;

/// Room for every client of a load generator to connect at once.
const BACKLOG: u32 = 4096;

pub struct Ports {
    pub api: Arc<Api>,
    pub roster: Arc<Roster>,
    pub host: IpAddr,
    pub cluster_port: u16,
    /// Where the workers' HTTP, KV event and replay ports start. 0 takes any that are free.
    pub first_worker_port: Option<u16>,
    pub first_kv_port: Option<u16>,
    pub first_replay_port: Option<u16>,
    pub kv_topic: String,
    pub groups: Vec<Group>,
    pub kv_notices: mpsc::UnboundedSender<Notice>,
    /// Turns true when no more connections are to be taken.
    pub draining: watch::Receiver<bool>,
    /// Each ends when its port has drained.
    pub servers: JoinSet<()>,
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

    pub fn open_cluster(&mut self) -> anyhow::Result<SocketAddr> {
        let address = self.open_http(self.cluster_port, None)?;
        self.cluster_port = address.port();
        Ok(address)
    }

    /// Serves the whole cluster, or one worker of it.
    fn open_http(
        &mut self,
        first: u16,
        worker: Option<&WorkerStatus>,
    ) -> anyhow::Result<SocketAddr> {
        let groups = worker.map_or(&self.groups[..], |at| &self.groups[at.group..=at.group]);
        let context = groups.iter().map(context_of).max().unwrap_or(1);
        let worker = worker.map(|worker| worker.id);
        let flag = if worker.is_some() { "--worker-ports" } else { "--port" };
        let address = self.address(first, worker.unwrap_or(0), flag)?;
        let socket = listen(address).map_err(|error| cannot_listen(address, flag, &error))?;
        let address = socket.local_addr()?;
        let listener = Listener {
            routes: TowerToHyperService::new(api::routes(Arc::clone(&self.api), worker, context)),
            api: Arc::clone(&self.api),
            roster: Arc::clone(&self.roster),
            draining: self.draining.clone(),
        };
        self.servers.spawn(listener.serve(socket));
        Ok(address)
    }

    /// The socket, and where it listens.
    async fn open_zmq<S: Socket>(
        &self,
        first: u16,
        place: Place,
        flag: &str,
    ) -> anyhow::Result<(S, String)> {
        let stride = self.groups.iter().filter_map(|group| group.engine.dp_size).max().unwrap_or(1);
        let address = self.address(first, place.worker * stride + place.rank, flag)?;
        let mut socket = S::new();
        let endpoint = socket.bind(&format!("tcp://{address}")).await.map_err(|why| match why {
            ZmqError::Network(error) => cannot_listen(address, flag, &error),
            why => anyhow!("cannot listen on {address}: {why}"),
        })?;
        Ok((socket, endpoint.to_string()))
    }

    /// Opens what was asked for, and says where, a line for each socket.
    pub async fn open_worker(&mut self, worker: &WorkerStatus) -> anyhow::Result<Vec<String>> {
        let (id, mut lines, mut port) = (worker.id, Vec::new(), self.cluster_port);
        if let Some(first) = self.first_worker_port {
            let address = self.open_http(first, Some(worker))?;
            lines.push(format!("worker {id} on http://{address}"));
            port = address.port();
        }
        let Some(first) = self.first_kv_port else { return Ok(lines) };
        let topic =
            self.kv_topic.replace("{worker}", &id.to_string()).replace("{port}", &port.to_string());
        for rank in 0..worker.ranks {
            let place = Place { worker: id, rank };
            let (socket, at) = self.open_zmq::<PubSocket>(first, place, "--kv-events").await?;
            lines.push(format!("worker {id} rank {rank} KV events on {at}"));
            let mut outlet =
                Outlet::new(socket, topic.clone().into(), &self.groups[worker.group].config);
            if let Some(first) = self.first_replay_port {
                let (socket, at) =
                    self.open_zmq::<RouterSocket>(first, place, "--kv-replay").await?;
                lines.push(format!("worker {id} rank {rank} KV replay on {at}"));
                outlet.replay_on(socket);
            }
            _ = self.kv_notices.send(Notice::Opened(place, outlet));
        }
        Ok(lines)
    }
}
