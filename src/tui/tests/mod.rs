//! The dashboard driven by keys and clicks, and judged by what it shows.

mod advice;
mod blocks;
mod captions;
mod debugger;
mod exploring;
mod figures;
mod keys;
mod lessons;
mod real;
mod robustness;
mod schedule;
mod staleness;
mod tour;
mod views;

use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;

use super::Rehearsal;
use super::state::View;
use crate::event::RequestRecord;
use crate::live::{Command, Focus, RequestQuery, RequestSort, Side};

const BUSY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tui/tests/busy.yaml");

/// Overrides that give [`BUSY`] each of the cluster's other shapes.
const POOLS: &[&str] = &[
    "cluster={prefill: {workers: 2}, decode: {workers: 3}}",
    "cluster.kv_transfer={bytes_per_token: 1000000, gigabytes_per_second: 2}",
];
const TIERS: &[&str] =
    &["kv_tiers={bytes_per_token: 100000, host: {blocks: 400}, disk: {blocks: 9000}}"];
const SGLANG: &[&str] = &["engine.kind=sglang"];
const RANKS: &[&str] = &["engine.kind=sglang", "engine.dp_size=3"];

/// A scenario at 80x24, paused at this many seconds.
fn at(scenario: &str, seconds: f64) -> Rehearsal {
    with(scenario, &[], seconds)
}

fn with(scenario: &str, set: &[&str], seconds: f64) -> Rehearsal {
    let mut screen = Rehearsal::open(scenario, set, 80, 24).unwrap();
    screen.press(&format!("g{seconds}\n"));
    screen
}

fn text(frame: &Buffer) -> String {
    let rows = frame.content.chunks(frame.area.width.max(1).into());
    let row =
        |cells: &[ratatui::buffer::Cell]| cells.iter().map(|c| c.symbol()).collect::<String>();
    rows.map(|cells| row(cells).trim_end().to_owned() + "\n").collect()
}

impl Rehearsal {
    /// Each character is a key: `\n` is enter, and `⎋` is escape.
    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '⎋' => KeyCode::Esc,
                other => KeyCode::Char(other),
            };
            self.input(Event::Key(code.into()));
        }
        self
    }

    fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        (self.area.width, self.area.height) = (columns, rows);
        self.settle();
        self
    }

    fn wait(&mut self, seconds: f64) -> &mut Self {
        self.play(Duration::from_secs_f64(seconds));
        self.settle();
        self
    }

    fn mouse(&mut self, kind: MouseEventKind, (column, row): (u16, u16)) -> &mut Self {
        self.input(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
        self
    }

    /// The column and row at which `words` first appear.
    #[track_caller]
    fn find(&mut self, words: &str) -> (u16, u16) {
        let screen = self.text();
        let place = |(row, line): (u16, &str)| {
            Some((line[..line.find(words)?].chars().count() as u16, row))
        };
        let found = (0..).zip(screen.lines()).find_map(place);
        found.unwrap_or_else(|| panic!("{words:?} is not on the screen:\n{screen}"))
    }

    #[track_caller]
    fn shows(&mut self, words: &str) -> &mut Self {
        self.find(words);
        self
    }

    #[track_caller]
    fn lacks(&mut self, words: &str) -> &mut Self {
        let screen = self.text();
        assert!(!screen.contains(words), "{words:?} is on the screen:\n{screen}");
        self
    }

    #[track_caller]
    fn click(&mut self, words: &str) -> &mut Self {
        let place = self.find(words);
        self.mouse(MouseEventKind::Down(MouseButton::Left), place)
    }

    fn text(&mut self) -> String {
        text(&self.frame())
    }

    /// Of every request so far.
    fn records(&mut self) -> Vec<RequestRecord> {
        let requests =
            RequestQuery { rows: 0..usize::MAX, sort: RequestSort::Arrival, ..Default::default() };
        self.session.perform(Command::Focus(Focus {
            view: View::Requests,
            requests,
            ..Default::default()
        }));
        let page = self.session.snapshot().sides.remove(0).requests.unwrap();
        page.rows.iter().map(|row| row.record.clone()).collect()
    }

    fn side(&self) -> &Side {
        self.snapshot.side().unwrap()
    }
}
