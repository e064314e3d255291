//! All that a key or a click can ask for, and all that the dashboard can ask of the outside.

use std::path::PathBuf;

use super::state::{View, WorkerSort};
use crate::base::time::Nanos;
use crate::event::Role;
use crate::export::atomic::Existing;
use crate::live::{Command, RequestSort};
use crate::router::Place;
use crate::workload::RequestId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Play(Play),
    Move(Move),
    Select(Select),
    Arrange(Arrange),
    Rescale(Scale),
    Explore(Explore),
    Open(Dialog),
    Show(View),
    NextView,
    PreviousView,
    Inspect,
    Back,
    Redraw,
    Suspend,
    Quit,
    Nothing,
}

/// Moves the simulation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Play {
    TogglePause,
    StepPass,
    StepBack,
    StepEvent,
    Faster,
    Slower,
    RealTime,
    FlatOut,
    Restart,
    DiscardChanges,
    Earlier,
    Later,
    Seek(Nanos),
    Earliest,
    Latest,
    NextChapter,
    PreviousChapter,
    ToNext(Target),
    ToPrevious(Target),
    ClearBreakpoints,
    Fork,
    Unfork,
    Twin,
}

/// What to run to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Preemption,
    Eviction,
    Rejection,
    Miss,
    SelectedRequest,
    Breakpoint,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    First,
    Last,
}

/// A click on a thing. On one that is already selected, it inspects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Select {
    Worker {
        side: usize,
        id: u32,
    },
    Request(RequestId),
    Decision(RequestId, Role),
    /// A row and a column of the schedule.
    Rank(Place),
    Column(u64),
    /// A line of the inspector or of a menu.
    Line(usize),
}

/// Changes how a view shows the same moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrange {
    NextSort,
    Reverse,
    SortWorkers(WorkerSort),
    SortRequests(RequestSort),
    HeatMap,
    WholeRun,
    AllEvents,
    OlderEvents,
    NewerEvents,
    OtherSide,
}

/// Changes the form of the Schedule view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    In,
    Out,
    Time,
    Workers,
}

/// Looks closer at the charts or at a panel, which is known by its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Explore {
    ToggleCursor,
    /// At the time where the cursor is already, it goes there.
    ClickChart(Nanos),
    DragCursor(Nanos),
    NextChart,
    /// Makes the chart in this place of the list the large one.
    MainChart(usize),
    EnlargeNext,
    /// Both of these toggle.
    Enlarge(&'static str),
    Hide(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialog {
    Help,
    Palette,
    Panels,
    Scenarios,
    Breakpoints,
    WhatIf,
    Advice,
    GoTo,
    Speed,
    Filter,
    Write(Document),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Document {
    Scenario,
    Report,
    Picture,
}

/// What an update leaves for the driver to do.
#[derive(Clone, Debug)]
pub enum Effect {
    Send(Command),
    /// Finds the files that the scenario picker offers.
    ListFiles,
    Load(PathBuf),
    Write(Document, PathBuf, Existing),
    Redraw,
    Suspend,
    Quit,
}
