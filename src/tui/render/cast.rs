//! A film as an asciicast (version 2), with a marker for each chapter.

use std::io::Write;

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use serde_json::json;

use super::{Shot, film, paper_and_pen};
use crate::base::text::sanitize;
use crate::tui::Rehearsal;

const MOST_MINUTES: u32 = 60;
/// A player wants eight colours beside those of its page. The frames use none of them.
const PALETTE: &str = "#000000:#cd3131:#0dbc79:#e5e510:#2472c8:#bc3fbc:#11a8cd:#e5e5e5";

pub fn write(screen: Rehearsal, shot: &Shot, out: &mut impl Write) -> anyhow::Result<()> {
    // Otherwise `NO_COLOR` would change the file.
    crossterm::style::force_color_output(true);
    let [paper, pen] = paper_and_pen(screen.theme);
    let header = json!({
        "version": 2,
        "width": shot.columns,
        "height": shot.rows,
        "title": screen.snapshot.side().map(|side| sanitize(&side.name)),
        "theme": {"fg": pen, "bg": paper, "palette": PALETTE},
    });
    writeln!(out, "{header}")?;
    let mut event = |frame, kind: &str, data: &str| {
        writeln!(out, "{}", json!([film::seconds(frame), kind, data]))
    };
    event(0, "o", "\x1b[?25l\x1b[2J")?;

    let (mut shown, mut marked) = (Buffer::empty(screen.area), None);
    let length = film::play(screen, shot, MOST_MINUTES, |number, frame, snapshot| {
        if let Some(chapter) = snapshot.caption.as_ref().and_then(|it| it.chapter.as_ref())
            && marked.replace(chapter.number) != Some(chapter.number)
        {
            event(number, "m", &sanitize(&chapter.title))?;
        }
        if frame != shown {
            let mut bytes = Vec::new();
            CrosstermBackend::new(&mut bytes).draw(shown.diff(&frame).into_iter())?;
            event(number, "o", &String::from_utf8_lossy(&bytes))?;
            shown = frame;
        }
        Ok(())
    })?;
    // A player leaves the cursor below the picture.
    Ok(event(length, "o", &format!("\x1b[{};1H\x1b[?25h", shot.rows))?)
}
