//! A run played to its end, frame by frame, as somebody who pressed no key would see it.

use std::io;
use std::time::Duration;

use ratatui::buffer::Buffer;

use super::Shot;
use crate::base::time::SECOND;
use crate::input::InputError;
use crate::live::{Command, Snapshot, Speed};
use crate::tui::{Rehearsal, update};

pub const FRAMES_A_SECOND: u32 = 10;
/// A run without captions is played faster, if it would take longer than this.
const USUAL_SECONDS: f64 = 180.0;
/// The last frame stays for this long.
const CLOSING_SECONDS: u32 = 4;

/// Hands `show` each frame with its number. Returns the film's length, in frames.
pub fn play(
    mut screen: Rehearsal,
    shot: &Shot,
    most_minutes: u32,
    mut show: impl FnMut(u32, Buffer, &Snapshot) -> io::Result<()>,
) -> anyhow::Result<u32> {
    screen.command(Command::ClearBreakpoints);
    screen.command(Command::SetSpeed(shot.speed.unwrap_or_else(|| usual_speed(&screen.snapshot))));
    if !screen.session.is_playing() {
        screen.command(Command::Resume);
    }
    for number in 0..most_minutes * 60 * FRAMES_A_SECOND {
        show(number, screen.settle(), &screen.snapshot)?;
        if screen.snapshot.playback.finished && !screen.snapshot.playback.paused {
            return Ok(number + CLOSING_SECONDS * FRAMES_A_SECOND);
        }
        screen.play(Duration::from_secs(1) / FRAMES_A_SECOND);
        // The view that was asked for outranks those of the captions.
        if let Some(view) = shot.view {
            screen.frame();
            screen.state.view = view;
        }
        if number % (FRAMES_A_SECOND / 2) == 0 {
            update::on_tick(&mut screen.state);
        }
    }
    let message = format!("this would last over {most_minutes} minutes; give a higher --speed");
    Err(InputError::new(message).into())
}

pub fn seconds(frames: u32) -> f64 {
    f64::from(frames) / f64::from(FRAMES_A_SECOND)
}

fn usual_speed(snapshot: &Snapshot) -> Speed {
    let is_talk = snapshot.side().is_some_and(|side| !side.setup.scenario.captions.is_empty());
    let left = snapshot.timeline.end.saturating_sub(snapshot.playback.now) as f64 / SECOND as f64;
    match snapshot.playback.speed {
        Speed::Times(times) if !is_talk && left / times > USUAL_SECONDS => {
            Speed::Times((left / USUAL_SECONDS).ceil())
        }
        speed => speed,
    }
}
