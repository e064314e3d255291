//! Puts a request into the simulation, and follows it there.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use tokio::sync::mpsc::Receiver;

use super::error::ApiError;
use super::outbox::{Row, Spelling};
use super::request::Order;
use super::work::StillWanted;
use super::{Api, Endpoint};
use crate::serve::budget::Claim;
use crate::serve::clients::{self, Ticket, Update};
use crate::serve::metrics::Request;
use crate::serve::pacer::{Message, Submission, Target};
use crate::serve::prefixes::Prefixes;
use crate::serve::tokens::Reply;
use crate::serve::transcript::{Prompt, Transcript};
use crate::workload::RequestId;

/// About what the simulation and its observers hold for a request in flight.
const BYTES_IN_FLIGHT: usize = 1280;
/// What a block takes in a recording's row, which may have to wait for the disk.
const BYTES_RECORDED: usize = 8;

/// One output of a request. Choices have consecutive tickets.
pub struct Choice {
    pub input_length: u32,
    /// Kept only if the client wants its token ids.
    pub prompt: Option<Arc<Prompt>>,
    /// Its prompt is not that of the choice before, so it counts in the usage.
    has_own_prompt: bool,
    reply: Reply,
    output_length: u32,
    stops: bool,
    /// The tokens so far, and when the latest was due.
    pub tokens: u32,
    pub due: u64,
    cached_tokens: u32,
    has_ended: bool,
}

/// Dropping it, as a disconnection does, cancels whatever has not ended.
pub struct Exchange {
    pub api: Arc<Api>,
    pub choices: Vec<Choice>,
    first_ticket: Ticket,
    updates: Receiver<(Ticket, Update)>,
    /// An update with more in it than has been passed on.
    unfinished: Option<(Ticket, Update)>,
    /// The choices that have not ended.
    open: usize,
    is_stream: bool,
    /// For all its choices, until both the client and the simulation have done with them.
    _claim: Arc<Claim>,
}

/// Some tokens of one choice.
pub struct Piece {
    pub choice: usize,
    pub tokens: Range<u32>,
}

#[derive(Default)]
pub struct Usage {
    pub prompt: u64,
    pub cached: u64,
    pub output: u64,
}

impl Choice {
    pub fn words(&self, tokens: Range<u32>) -> Row {
        Row(Spelling::Words(self.reply), tokens)
    }

    pub fn ids(&self, tokens: Range<u32>) -> Row {
        Row(Spelling::ReplyIds(self.reply), tokens)
    }

    /// None while there is more to come.
    pub fn finish_reason(&self) -> Option<&'static str> {
        let is_whole = self.tokens == self.output_length;
        (is_whole || self.has_ended).then_some(if self.stops && is_whole {
            "stop"
        } else {
            "length"
        })
    }
}

impl Exchange {
    /// Hands the pacer one request for each choice.
    pub async fn open(
        api: Arc<Api>,
        order: Order,
        target: Target,
        received: Instant,
    ) -> Result<Self, ApiError> {
        let blocks = (order.prompt_tokens() + order.output_tokens()) / api.block_size as usize;
        let recorded = if api.is_recording { blocks * BYTES_RECORDED } else { 0 };
        let claim = Arc::new(api.claim(order.choices() * BYTES_IN_FLIGHT + recorded)?);
        let turn = api.threads.turn(order.prompt_tokens()).await;
        let mut prefixes = Arc::clone(&api.prefixes).lock_owned().await;
        let submit = move |still_wanted: StillWanted<'_>| {
            Self::submit(api, &order, (target, received), claim, &mut prefixes, still_wanted)
        };
        turn.run(submit).await
    }

    fn submit(
        api: Arc<Api>,
        order: &Order,
        (target, received): (Target, Instant),
        claim: Arc<Claim>,
        prefixes: &mut Prefixes,
        still_wanted: StillWanted<'_>,
    ) -> Result<Self, ApiError> {
        let first_ticket = api.tickets.fetch_add(order.choices() as u64, Ordering::Relaxed);
        let (sender, updates) = clients::channel(order.choices());
        let mut exchange = Self {
            api: Arc::clone(&api),
            choices: Vec::new(),
            first_ticket,
            updates,
            unfinished: None,
            open: order.choices(),
            is_stream: order.stream.is_some(),
            _claim: Arc::clone(&claim),
        };
        let copies = order.prompts.iter().flat_map(|asked| (0..order.n).map(move |n| (asked, n)));
        for (ticket, (asked, copy)) in (first_ticket..).zip(copies) {
            // The metrics count on all the choices of a prompt.
            if copy == 0 {
                still_wanted()?;
            }
            let continues_text = order.endpoint == Endpoint::Completions;
            let reply = Reply { number: ticket, continues_text };
            let (prompt, output_length) = (Arc::clone(&asked.prompt), asked.output_length);
            let transcript = Transcript { prompt, reply, output_length };
            exchange.choices.push(Choice {
                input_length: transcript.input_length(),
                prompt: order.returns_token_ids.then(|| Arc::clone(&asked.prompt)),
                has_own_prompt: copy == 0,
                reply,
                output_length,
                stops: asked.stops,
                tokens: 0,
                due: 0,
                cached_tokens: 0,
                has_ended: false,
            });
            let family = ticket - copy as Ticket;
            let submission = Submission {
                ticket,
                received,
                content: prefixes.intern(&transcript, &api.model.tokenizer, order.salt, received),
                transcript,
                asked: Request { stops: asked.stops, n: order.n as u32, family },
                priority: order.priority,
                session: order.session.clone(),
                target,
                updates: sender.clone(),
                claim: Arc::clone(&claim),
            };
            api.pacer.send(Message::Submit(submission.into())).map_err(|_| ApiError::stopped())?;
        }
        Ok(exchange)
    }

    /// Waits until the first of its choices has a place in a queue, and gives that one's id.
    pub async fn accepted(&mut self) -> Result<RequestId, ApiError> {
        let update = self.updates.recv().await;
        self.take(update)?;
        let Some((_, Update::Accepted(id))) = update else { return Err(ApiError::stopped()) };
        Ok(id)
    }

    pub fn has_ended(&self) -> bool {
        self.open == 0
    }

    /// `next` would not wait.
    pub fn has_news(&self) -> bool {
        self.unfinished.is_some() || !self.updates.is_empty()
    }

    /// Waits for an update, and gives the piece of a reply that it brings, if any.
    pub async fn next(&mut self) -> Result<Option<Piece>, ApiError> {
        let update = match self.unfinished.take() {
            None => self.updates.recv().await,
            unfinished => unfinished,
        };
        self.take(update)
    }

    fn take(&mut self, update: Option<(Ticket, Update)>) -> Result<Option<Piece>, ApiError> {
        let (ticket, update) = update.ok_or_else(ApiError::stopped)?;
        let index = (ticket - self.first_ticket) as usize;
        let choice = &mut self.choices[index];
        let end = match update {
            Update::Accepted(_) => return Ok(None),
            Update::Tokens { total, latest, due } => {
                choice.due = due;
                // What a slow reader has missed still comes as a chunk for each token.
                let is_behind = self.is_stream && choice.tokens + latest < total;
                self.unfinished = is_behind.then_some((ticket, update));
                if is_behind { choice.tokens + 1 } else { total }
            }
            Update::Ended { outcome, cached_tokens } => {
                (choice.has_ended, choice.cached_tokens) = (true, cached_tokens);
                self.open -= 1;
                ApiError::for_outcome(outcome).map_or(Ok(()), Err)?;
                if choice.tokens == choice.output_length {
                    return Ok(None);
                }
                // The engine cut it short, so no piece has yet said why it ended.
                choice.tokens
            }
        };
        Ok(Some(Piece { choice: index, tokens: std::mem::replace(&mut choice.tokens, end)..end }))
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for choice in &self.choices {
            usage.output += u64::from(choice.tokens);
            if choice.has_own_prompt {
                usage.prompt += u64::from(choice.input_length);
                usage.cached += u64::from(choice.cached_tokens);
            }
        }
        usage
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        for (ticket, choice) in (self.first_ticket..).zip(&self.choices) {
            if !choice.has_ended {
                _ = self.api.pacer.send(Message::Cancel(ticket));
            }
        }
    }
}
