//! What the dashboard asks of a session.

use std::ops::Range;

use super::Condition;
use super::schedule::ScheduleQuery;
use crate::base::time::Nanos;
use crate::event::{Phase, Role};
use crate::scenario::{TimedEvent, View};
use crate::workload::RequestId;

#[derive(Clone, Debug)]
pub enum Command {
    /// Also abandons a seek or a search.
    Pause,
    Resume,
    TogglePause,
    SetSpeed(Speed),
    Faster,
    Slower,
    /// Until one more pass has started, on that worker or on any. All steps pause.
    StepPass(Option<u32>),
    /// To just after the start of the pass before the latest, on that worker or on any.
    StepBack(Option<u32>),
    StepEvent,
    /// From the beginning, with the same sides and edits.
    Restart,
    /// From the beginning, as it was loaded.
    DiscardChanges,
    /// To the end of that instant, visited or not, and pauses. It stops at the end of the run.
    Seek(Nanos),
    /// To the furthest point visited. In a server that is the present, which it then follows.
    SeekLatest,
    /// To before the first step, or as far back as a server remembers.
    SeekEarliest,
    /// To the pass that added most to this phase of a request, or else to this time.
    SeekPhase(RequestId, Phase, Nanos),
    /// Flat out until this fires; with none, until a breakpoint does, or else a preemption.
    RunToNext(Option<Condition>),
    BackToPrevious(Option<Condition>),
    /// To the start of a chapter of the captions. It goes on playing, if it was.
    NextChapter,
    PreviousChapter,
    AddBreakpoint(Condition),
    /// By its index in the snapshot.
    RemoveBreakpoint(usize),
    ClearBreakpoints,
    /// A what-if on the focused side, at the present: its `at` is ignored. It discards the
    /// recorded future; later edits stay.
    Edit(Box<TimedEvent>),
    /// `key=value`, for any key of a scenario: an edit if it can change in mid-run, or else a
    /// run from the start with it, beside the first.
    Set(String),
    /// Makes side 1 a copy of the focused side, which becomes side 0.
    Fork,
    /// Keeps only the focused side.
    Unfork,
    /// Asks for advice on the focused side, with its edits.
    Advise,
    /// Plays a fix of that advice, by its index, beside the side that it is for.
    TryFix(usize),
    /// From real servers to a simulation of what they have shown, or back.
    ToggleTwin,
    Focus(Focus),
}

/// Simulated seconds for each real second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Speed {
    Times(f64),
    FlatOut,
}

impl Default for Speed {
    fn default() -> Self {
        Self::Times(1.0)
    }
}

impl Speed {
    pub const SLOWEST: f64 = 0.01;
    const LADDER: [f64; 15] =
        [0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 256.0, 1024.0];

    pub(super) fn faster(self) -> Self {
        let Self::Times(now) = self else { return self };
        Self::LADDER.into_iter().find(|&rung| rung > now).map_or(Self::FlatOut, Self::Times)
    }

    pub(super) fn slower(self) -> Self {
        let now = match self {
            Self::Times(now) => now,
            Self::FlatOut => f64::INFINITY,
        };
        Self::Times(Self::LADDER.into_iter().rfind(|&rung| rung < now).unwrap_or(Self::SLOWEST))
    }
}

/// Reads `4`, `0.5x` or `max`.
impl std::str::FromStr for Speed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().trim_end_matches(['x', '×']).parse::<f64>() {
            Ok(times) if times.is_finite() && times >= Self::SLOWEST => Ok(Self::Times(times)),
            _ if text.trim() == "max" => Ok(Self::FlatOut),
            _ => Err(format!("{text:?} is not a speed; give a number from 0.01 up, or max")),
        }
    }
}

/// What is on screen. A snapshot holds detail for this alone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Focus {
    pub view: View,
    /// Which of two runs is stepped, edited and shown in detail.
    pub side: usize,
    /// The worker of the Worker view.
    pub worker: u32,
    /// The selected request: lit in the KV map, and found in the list and among the decisions.
    pub request: Option<RequestId>,
    /// Which of its decisions the Router view shows. Default: the latest.
    pub role: Option<Role>,
    /// The inspector is open on `request`.
    pub inspecting: bool,
    /// Charts cover the run so far, and not only the recent past.
    pub whole_run: bool,
    pub schedule: ScheduleQuery,
    pub log: LogQuery,
    pub requests: RequestQuery,
    /// The rows of the Router view, counted from the newest decision.
    pub decisions: Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogQuery {
    /// Counted from the newest line.
    pub rows: Range<usize>,
    /// Leaves out routine: routing, admissions, first tokens, transfers and completions.
    pub notable_only: bool,
    pub worker: Option<u32>,
    /// Only lines that hold this text, in any case.
    pub filter: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RequestQuery {
    pub rows: Range<usize>,
    pub sort: RequestSort,
    /// Turns the order round.
    pub reversed: bool,
    /// Terms that must all hold: `w3`, `preempted`, `missed`, `completed`, `rejected`, `failed`,
    /// `in_flight`, `ttft > 2s`, `e2e < 1s`, `input > 4000`, or a part of an id, class or session.
    pub filter: String,
}

/// Largest first, but for `Arrival` and `Worker`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RequestSort {
    #[default]
    Latency,
    /// One still without a token counts the time that it has waited.
    Ttft,
    Arrival,
    Input,
    Output,
    Cached,
    Preemptions,
    Worker,
}
