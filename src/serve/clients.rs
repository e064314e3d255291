//! Tells each client what the simulation does with its request.

use rustc_hash::FxHashMap;
use tokio::sync::mpsc::UnboundedSender;

use crate::base::time::Nanos;
use crate::event::{Event, Fact, Needs, Observer, Outcome, Stage};
use crate::workload::RequestId;

/// Names a request before the simulation has given it an id.
pub type Ticket = u64;

/// With the ticket that it is about. Sending never waits, so a slow reader delays nobody.
pub type Updates = UnboundedSender<(Ticket, Update)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Update {
    /// It has a place in a queue.
    Accepted(RequestId),
    /// There are now `total` tokens, as of `due`, in nanoseconds of Unix time.
    Tokens {
        total: u32,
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
    sent: u32,
    wanted: u32,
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
        _ = self.updates.send((self.ticket, update));
    }

    fn accept(&mut self, id: RequestId) {
        if !std::mem::replace(&mut self.is_accepted, true) {
            self.send(Update::Accepted(id));
        }
    }

    fn reach(&mut self, id: RequestId, total: u32, due: u64) {
        let total = total.min(self.wanted);
        if total > self.sent {
            self.accept(id);
            self.sent = total;
            self.send(Update::Tokens { total, due });
        }
    }
}

impl Clients {
    pub fn add(&mut self, id: RequestId, ticket: Ticket, wanted: u32, updates: Updates) {
        self.by_id.insert(id, Client { ticket, updates, is_accepted: false, sent: 0, wanted });
        self.by_ticket.insert(ticket, id);
    }

    pub fn count(&self) -> usize {
        self.by_id.len()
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
                        client.reach(work.request, client.sent + work.emits, self.epoch + at);
                    }
                }
            }
            Event::Ended(record) => {
                let Some(mut client) = self.by_id.remove(&record.id) else { return };
                self.by_ticket.remove(&client.ticket);
                client.reach(record.id, record.output_length, self.epoch + at);
                let (outcome, cached_tokens) = (record.outcome, record.cached_tokens);
                client.send(Update::Ended { outcome, cached_tokens });
            }
            _ => {}
        }
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, candidates: false }
    }
}
