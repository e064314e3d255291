//! Keeps a tape of the right kind on the run, and makes the picture from it.

use std::sync::Arc;

use super::grid::Progress;
use super::requests::RequestTape;
use super::workers::WorkerTape;
use super::{Axis, Body, Grid, Schedule};
use crate::base::time::Nanos;
use crate::cluster::Simulation;
use crate::event::{Event, Needs, Observer};
use crate::live::Focus;
use crate::live::run::{Player, Run, start_of};
use crate::router::Place;
use crate::timing::PassShape;

/// A slice of a replay ends after about this many events: a few milliseconds.
const SLICE: u64 = 20_000;

/// What a tape records: a rank's requests, or with no place all workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Subject {
    place: Option<Place>,
    grid: Grid,
}

#[derive(Clone, Debug)]
pub struct Tape {
    subject: Subject,
    recording: Recording,
    events: u64,
}

#[derive(Clone, Debug)]
enum Recording {
    Requests(RequestTape),
    Workers(WorkerTape),
}

impl Observer for Tape {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        self.events += 1;
        match &mut self.recording {
            Recording::Requests(tape) => tape.observe(at, event),
            Recording::Workers(tape) => tape.observe(at, event),
        }
    }

    fn needs(&self) -> Needs {
        let passes_of = self.subject.place.map(|place| place.worker);
        Needs { every_pass: passes_of.is_none(), passes_of, ..Needs::default() }
    }
}

/// A new tape on its way from a checkpoint to the present.
#[derive(Clone, Debug, Default)]
pub struct Reader(Option<Box<Replay>>);

#[derive(Clone, Debug)]
struct Replay {
    replica: Player,
    tape: Tape,
    from: Nanos,
    /// The time of the run when this began.
    made_at: Nanos,
    /// How far a slice goes. It doubles while slices are short.
    stride: Nanos,
}

/// What the focus asks for, at the run's present.
struct Wish {
    subject: Subject,
    so_far: Progress,
    zoom: i8,
    whole_zoom: i8,
}

impl Wish {
    fn new(simulation: &Simulation, focus: &Focus) -> Option<Self> {
        let last = simulation.workers().len().checked_sub(1)? as u32;
        let (query, worker) = (&focus.schedule, simulation.worker(focus.worker.min(last))?);
        let place = Place { worker: worker.id, rank: query.rank.min(worker.ranks.max(1) - 1) };
        let so_far = Progress { passes: worker.counters.passes, time: simulation.now() };
        let one_token = PassShape { decode_requests: 1, decode_context: 1, ..PassShape::default() };
        let group = if query.all_workers { 0 } else { worker.group };
        let decode = simulation.setup().groups.get(group)?.timing.pass(&one_token);
        let whole_zoom = query.whole_zoom(so_far, decode);
        let zoom = if focus.whole_run { whole_zoom } else { query.zoom.max(query.closest_zoom()) };
        let (place, grid) = ((!query.all_workers).then_some(place), query.grid(zoom, decode));
        Some(Self { subject: Subject { place, grid }, so_far, zoom, whole_zoom })
    }

    /// Whether a tape that began at `then` would miss nothing that is on screen.
    fn is_covered_from(&self, then: &Simulation) -> bool {
        let Subject { place, grid } = self.subject;
        let first = grid.window(grid.next(self.so_far)).start * grid.step;
        let worker = place.and_then(|place| then.worker(place.worker));
        let passes = worker.map_or(0, |worker| worker.counters.passes);
        match grid.axis {
            // Its latest pass is described however long ago that was.
            Axis::Time => then.now() < first && (worker.is_none() || passes < self.so_far.passes),
            _ => worker.is_none() || passes < first,
        }
    }
}

impl Reader {
    /// Does a slice towards giving `run` the tape that `focus` asks for, or with no focus takes
    /// its tape away. False: nothing is left to do.
    pub fn work(&mut self, run: &mut Run, focus: Option<&Focus>) -> bool {
        let wish = focus.and_then(|focus| Wish::new(run.simulation(), focus));
        let wanted = wish.as_ref().map(|wish| wish.subject);
        run.tape.take_if(|tape| Some(tape.subject) != wanted);
        let Some(wish) = wish.filter(|_| run.tape.is_none()) else {
            self.0 = None;
            return false;
        };
        let within_reach = run.earliest()..=run.position();
        self.0.take_if(|it| {
            it.tape.subject != wish.subject
                || !within_reach.contains(&it.replica.position())
                || !it.covers(&wish)
        });
        let mut replay = self.0.take().unwrap_or_else(|| Box::new(Replay::new(run, &wish)));
        if replay.advance(run) {
            run.tape = Some(replay.tape);
        } else {
            self.0 = Some(replay);
        }
        self.0.is_some()
    }

    /// The picture, and the work that it took.
    pub fn picture(&self, run: &Run, focus: &Focus) -> (Option<Arc<Schedule>>, u64) {
        let simulation = run.simulation();
        let Some(wish) = Wish::new(simulation, focus) else { return (None, 0) };
        let tape = run.tape.as_ref().filter(|tape| tape.subject == wish.subject);
        let (first, body, work) = match tape.map(|tape| &tape.recording) {
            Some(Recording::Requests(tape)) => tape.picture(simulation, focus),
            Some(Recording::Workers(tape)) => tape.picture(simulation, focus),
            None => (0, Body::Reading(self.0.as_ref().map_or(0.0, |it| it.share_done(run))), 0),
        };
        let Wish { subject: Subject { grid, .. }, zoom, whole_zoom, .. } = wish;
        (Some(Arc::new(Schedule { grid, zoom, whole_zoom, first, body })), work)
    }
}

impl Replay {
    fn new(run: &Run, wish: &Wish) -> Self {
        let replica = run.replica_where(|then| wish.is_covered_from(then));
        let (Subject { place, grid }, then) = (wish.subject, &replica.simulation);
        let recording = match place {
            Some(place) => Recording::Requests(RequestTape::new(then, place, grid)),
            None => Recording::Workers(WorkerTape::new(then, grid)),
        };
        let (from, tape) = (then.now(), Tape { subject: wish.subject, recording, events: 0 });
        Self { replica, tape, from, made_at: wish.so_far.time, stride: 1_000_000 }
    }

    /// The run may have gone back, to where the picture begins before this tape does.
    fn covers(&self, wish: &Wish) -> bool {
        wish.so_far.time >= self.made_at
    }

    /// Says whether it has reached the run's position.
    fn advance(&mut self, run: &Run) -> bool {
        let enough = self.tape.events + SLICE;
        while self.tape.events < enough {
            let before = self.tape.events;
            let next = start_of(self.replica.position().time.saturating_add(self.stride));
            let outcome =
                self.replica.run_to(next.min(run.position()), &run.inputs, &mut self.tape);
            if next >= run.position() || outcome.is_err() || self.replica.simulation.is_finished() {
                return true;
            }
            let is_short = self.tape.events - before < SLICE / 4;
            self.stride =
                if is_short { self.stride.saturating_mul(2) } else { self.stride / 2 + 1 };
        }
        false
    }

    fn share_done(&self, run: &Run) -> f64 {
        let since = |time: Nanos| time.saturating_sub(self.from) as f64;
        since(self.replica.position().time) / since(run.position().time).max(1.0)
    }
}
