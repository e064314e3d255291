//! Keeps costly detail from being worked out afresh in every frame.

use crate::cluster::Position;

/// The work that one kind of detail may take in an average frame: about half a millisecond.
const WORK_PER_FRAME: u64 = 2_500;

/// A value that is exact while the run stands still, and while it moves lags by as many frames as
/// its cost calls for.
#[derive(Clone, Debug)]
pub struct Throttled<Key, Value> {
    held: Option<(Key, Position, Value)>,
    frames_to_wait: u64,
}

/// Where a run is, and whether it will have moved on by the next frame.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub position: Position,
    pub moving: bool,
}

impl<Key, Value> Default for Throttled<Key, Value> {
    fn default() -> Self {
        Self { held: None, frames_to_wait: 0 }
    }
}

impl<Key: PartialEq, Value: Clone> Throttled<Key, Value> {
    /// `make` also tells the work that it did.
    pub fn get(&mut self, key: Key, now: Moment, make: impl FnOnce() -> (Value, u64)) -> Value {
        if let Some((known, made_at, value)) = &self.held
            && *known == key
            && (*made_at == now.position
                || (now.moving && *made_at < now.position && self.frames_to_wait > 0))
        {
            self.frames_to_wait = self.frames_to_wait.saturating_sub(1);
            return value.clone();
        }
        let (value, work) = make();
        self.frames_to_wait = work / WORK_PER_FRAME;
        self.held = Some((key, now.position, value.clone()));
        value
    }
}
