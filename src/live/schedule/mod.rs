//! The schedule: who ran in which pass.
//!
//! It costs nothing until it is looked at. Then a [`Tape`] listens to the run, and keeps only the
//! columns that are on screen. When the run goes back, or the scale changes, a replica fills a new
//! tape by replay from a checkpoint. Either way it holds the same.

mod decisions;
mod fold;
mod grid;
mod requests;
mod tape;
mod workers;

use std::ops::Deref;
use std::sync::Arc;

pub use self::grid::{Axis, Grid};
pub use self::tape::{Reader, Tape};
use crate::base::time::Nanos;
use crate::engine::{Pass, Scheduled};
use crate::router::Place;
use crate::workload::RequestId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScheduleQuery {
    /// A row for each worker, and not for each request of one. Width is then duration.
    pub all_workers: bool,
    /// Of the worker in focus.
    pub rank: u32,
    pub by_time: bool,
    /// The time across the picture at zoom 0. Default: two columns for a pass that only decodes.
    pub span: Option<Nanos>,
    /// Each step doubles what a column covers.
    pub zoom: i8,
    /// The selected column. Default: that of the latest pass.
    pub cursor: Option<u64>,
    /// The room that there is, in cells.
    pub width: u16,
    pub height: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub grid: Grid,
    /// The zoom that this has, and the one at which all of the run so far fits.
    pub zoom: i8,
    pub whole_zoom: i8,
    /// The number of the leftmost column.
    pub first: u64,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// The past is being replayed, and this share of it is done.
    Reading(f64),
    Requests(Timetable),
    Workers(Fleet),
}

/// The passes of one rank. Every list of cells is as long as `columns`.
#[derive(Clone, Debug, PartialEq)]
pub struct Timetable {
    pub place: Place,
    pub columns: Vec<Column>,
    /// In order. Of several within one column, the most telling.
    pub passes: Vec<Arc<NumberedPass>>,
    /// The number of the oldest pass whose result is not yet in.
    pub unsettled_from: u64,
    /// In order of arrival.
    pub rows: Vec<Row>,
    /// Those for which there was no room: how many ran in each column, and how many waited.
    pub folded: Option<Folded>,
    /// The requests before and after the selected one, folded or not; with none, the last and first.
    pub neighbours: [Option<RequestId>; 2],
    /// The selected pass, and what was decided for it.
    pub selected: Option<(Arc<NumberedPass>, Vec<Decision>)>,
}

/// A pass, and its place among its worker's, counted from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct NumberedPass {
    pub number: u64,
    pub pass: Pass,
}

impl NumberedPass {
    /// The drafts that a decode checks. Only in vLLM are they among its tokens.
    fn drafts(&self, entry: &Scheduled) -> u32 {
        if entry.drafts > 0 { entry.drafts } else { self.shape.draft_tokens }
    }
}

impl Deref for NumberedPass {
    type Target = Pass;

    fn deref(&self) -> &Pass {
        &self.pass
    }
}

/// The figures are the highest of the column's passes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    pub pass: Option<Arc<NumberedPass>>,
    pub tokens: u32,
    pub has_prefill: bool,
    pub blocks: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub request: RequestId,
    pub label: String,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Folded {
    pub requests: usize,
    pub prefilling: Vec<u32>,
    pub decoding: Vec<u32>,
    pub waiting: Vec<u32>,
}

/// What became of one request in one column. Only [`Axis::Spelled`] has true counts: elsewhere
/// `cached` is 1 if most of the prompt was hit, and the others are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub act: Act,
    /// Computed by a prefill, or gained by a decode.
    pub tokens: u32,
    pub cached: u32,
    pub drafts: u32,
    /// Its pass was formed while others were in flight, and its result is not yet in.
    pub unsettled: bool,
    pub ending: Option<Ending>,
}

/// Of two within one column, the later in this list shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Act {
    #[default]
    Absent,
    Waiting,
    /// Running, but left out of the pass.
    SitsOut,
    Moving,
    /// Where width is duration: the time until a token, in a pass without prefills, and with.
    Decoding,
    Slowed,
    /// It had ended by the time that its token came.
    Wasted,
    Token,
    Prefill,
    Recompute,
    Preempted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Finished,
    /// Cancelled, timed out, refused, or lost with its worker.
    Dropped,
}

/// One step of forming a pass, in plain words.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub act: Act,
    /// The request that the sentence begins with, and its label.
    pub subject: Option<(RequestId, String)>,
    pub text: String,
}

/// What each rank computed.
#[derive(Clone, Debug, PartialEq)]
pub struct Fleet {
    /// Those around the one in focus.
    pub lanes: Vec<Lane>,
    /// The place of `lanes[0]` among all, and how many there are.
    pub first: usize,
    pub total: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lane {
    pub place: Place,
    pub loads: Vec<Load>,
}

/// One rank in one column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// The time in passes with a prefill, and in those without.
    pub prefill: Nanos,
    pub decode: Nanos,
    pub preempts: bool,
    pub is_down: bool,
    /// The first handoff that left it.
    pub sent: Option<(RequestId, Place)>,
    /// The first that set out for it.
    pub received: Option<RequestId>,
}
