//! Tells each client what the simulation does with its request.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::sync::mpsc::{self, Receiver, Sender};

use super::budget::Claim;
use crate::base::time::Nanos;
use crate::event::{Event, Fact, Needs, Observer, Outcome, Stage};
use crate::workload::RequestId;

/// Names a request before the simulation has given it an id.
pub type Ticket = u64;

/// The updates of tokens that may wait for a client. Past them, tokens are only counted.
const BACKLOG: usize = 128;
/// Places are kept for what each choice must hear: its acceptance, its last tokens and its end.
const KEPT_FOR_A_CHOICE: usize = 3;

/// With the ticket that it is about. Sending never waits, so a slow reader delays nobody.
pub type Updates = Sender<(Ticket, Update)>;

pub fn channel(choices: usize) -> (Updates, Receiver<(Ticket, Update)>) {
    mpsc::channel(BACKLOG + choices * KEPT_FOR_A_CHOICE)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Update {
    /// It has a place in a queue.
    Accepted(RequestId),
    /// There are now `total` tokens, of which the `latest` came at `due`, in nanoseconds of Unix time.
    Tokens {
        total: u32,
        latest: u32,
        due: u64,
    },
    Ended {
        outcome: Outcome,
        cached_tokens: u32,
    },
}

struct Client {
    ticket: Ticket,
    updates: Updates,
    is_accepted: bool,
    /// The tokens that it has, has been told of, and asked for.
    made: u32,
    sent: u32,
    wanted: u32,
    _claim: Arc<Claim>,
}

#[derive(Default)]
pub struct Clients {
    by_id: FxHashMap<RequestId, Client>,
    by_ticket: FxHashMap<Ticket, RequestId>,
    /// They have left the frontend, and are accepted unless the same instant rejects them.
    placed: Vec<RequestId>,
    /// The Unix time of simulated time 0, in nanoseconds.
    pub epoch: u64,
}

impl Client {
    fn send(&self, update: Update) {
        // A client that has gone sends its own cancellation.
        _ = self.updates.try_send((self.ticket, update));
    }

    fn accept(&mut self, id: RequestId) {
        if !std::mem::replace(&mut self.is_accepted, true) {
            self.send(Update::Accepted(id));
        }
    }

    fn reach(&mut self, id: RequestId, total: u32, due: u64, is_last: bool) {
        let total = total.min(self.wanted);
        let latest = total.saturating_sub(std::mem::replace(&mut self.made, total)).max(1);
        let waiting = self.updates.max_capacity() - self.updates.capacity();
        if total > self.sent && (is_last || waiting < BACKLOG) {
            self.accept(id);
            self.sent = total;
            self.send(Update::Tokens { total, latest, due });
        }
    }
}

impl Clients {
    pub fn add(
        &mut self,
        id: RequestId,
        ticket: Ticket,
        wanted: u32,
        updates: Updates,
        _claim: Arc<Claim>,
    ) {
        let client =
            Client { ticket, updates, is_accepted: false, made: 0, sent: 0, wanted, _claim };
        self.by_id.insert(id, client);
        self.by_ticket.insert(ticket, id);
    }

    /// None once it has ended.
    pub fn id_of(&self, ticket: Ticket) -> Option<RequestId> {
        self.by_ticket.get(&ticket).copied()
    }

    pub fn ids(&self) -> Vec<RequestId> {
        let mut ids: Vec<_> = self.by_id.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    /// To be called between instants.
    pub fn announce_accepted(&mut self) {
        for id in self.placed.drain(..) {
            self.by_id.get_mut(&id).into_iter().for_each(|client| client.accept(id));
        }
    }
}

impl Observer for Clients {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        match *event {
            Event::Fact(Fact::Entered { request, stage }) if stage != Stage::Frontend => {
                self.placed.push(request);
            }
            Event::PassEnded { pass, .. } => {
                for work in pass.scheduled.iter().filter(|work| work.emits > 0) {
                    if let Some(client) = self.by_id.get_mut(&work.request) {
                        client.reach(
                            work.request,
                            client.made + work.emits,
                            self.epoch + at,
                            false,
                        );
                    }
                }
            }
            Event::Ended(record) => {
                let Some(mut client) = self.by_id.remove(&record.id) else { return };
                self.by_ticket.remove(&client.ticket);
                client.reach(record.id, record.output_length, self.epoch + at, true);
                let (outcome, cached_tokens) = (record.outcome, record.cached_tokens);
                client.send(Update::Ended { outcome, cached_tokens });
            }
            _ => {}
        }
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, ..Needs::default() }
    }
}
