//! What a column stands for. Columns are counted from the start of the run, so none changes its
//! content as the picture moves on.

use std::ops::Range;

use super::ScheduleQuery;
use crate::base::time::Nanos;

/// The fewest cells that a spelled column takes, and about what one usually does.
const NARROWEST: u64 = 4;
const USUAL: u64 = 6;
const CLOSEST_IN_TIME: i8 = -4;
const WIDEST: i8 = 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// A wide column for each pass, with figures.
    Spelled,
    Passes,
    Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub axis: Axis,
    /// The passes, or the nanoseconds, in a column.
    pub step: u64,
    pub columns: u64,
}

/// How far a rank has got.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub passes: u64,
    pub time: Nanos,
}

impl ScheduleQuery {
    pub fn closest_zoom(&self) -> i8 {
        if self.by_time || self.all_workers { CLOSEST_IN_TIME } else { 0 }
    }

    /// `decode` is the length of a pass that decodes one token.
    pub(super) fn grid(&self, zoom: i8, decode: Nanos) -> Grid {
        let (zoom, width) = (zoom.clamp(self.closest_zoom(), WIDEST), u64::from(self.width).max(8));
        if self.by_time || self.all_workers {
            let base = self.span.map_or(decode / 2, |span| span / width);
            let step = (base as f64 * f64::from(zoom).exp2()) as u64;
            Grid { axis: Axis::Time, step: step.clamp(1, u64::MAX / width / 4), columns: width }
        } else if zoom == 0 {
            Grid { axis: Axis::Spelled, step: 1, columns: width / NARROWEST }
        } else {
            Grid { axis: Axis::Passes, step: 1 << (zoom - 1), columns: width }
        }
    }

    /// The closest zoom at which everything so far fits.
    pub(super) fn whole_zoom(&self, so_far: Progress, decode: Nanos) -> i8 {
        let fits = |&zoom: &i8| match self.grid(zoom, decode) {
            Grid { axis: Axis::Spelled, .. } => so_far.passes < u64::from(self.width) / USUAL,
            grid => grid.next(so_far) + 1 < grid.columns,
        };
        (self.closest_zoom()..WIDEST).find(fits).unwrap_or(WIDEST)
    }
}

impl Grid {
    /// Passes are numbered from 1.
    pub fn of_pass(self, number: u64) -> u64 {
        number.saturating_sub(1) / self.step
    }

    /// The columns that a stretch of time touches.
    pub fn of_times(self, from: Nanos, to: Nanos) -> Range<u64> {
        from / self.step..to.saturating_sub(1).max(from) / self.step + 1
    }

    /// Where what happens now belongs: with the next pass to be formed.
    pub(super) fn next(self, so_far: Progress) -> u64 {
        match self.axis {
            Axis::Time => so_far.time / self.step,
            _ => self.of_pass(so_far.passes + 1),
        }
    }

    /// The columns on screen when `last` is the latest.
    pub(super) fn window(self, last: u64) -> Range<u64> {
        let first = (last + 1).saturating_sub(self.columns);
        first..first + self.columns
    }
}
