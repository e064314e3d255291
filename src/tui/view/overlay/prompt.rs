//! A question, and the line on which it is answered.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::width;
use crate::input::Key;
use crate::tui::action::Document;
use crate::tui::state::{Prompt, Question};
use crate::tui::theme::Ink;
use crate::tui::widget::rect::{Cut, cells, centred};
use crate::tui::widget::{Canvas, format};

const WIDTH: u16 = 72;

pub fn draw(canvas: &mut Canvas, mut screen: Rect, prompt: &Prompt) {
    let (title, advice) = match &prompt.question {
        Question::Time => ("Go to a time", "like 42.5, 1:30 or 2m; +5s and -5s count from now"),
        Question::Speed => ("Speed", "seconds played for each real one, from 0.01 up, or max"),
        Question::LogFilter => ("Filter the events", "any text, like preempt or w3"),
        Question::RequestFilter => {
            ("Filter the requests", "like w3, preempted, missed, ttft > 2s, or part of an id")
        }
        Question::Value(setting) => (
            &*setting.title,
            &*format!("takes effect now, as a scenario event with {}", setting.key),
        ),
        Question::Key(it) => (&*it.key.name, &*key_advice(&it.key)),
        Question::Path(Document::Scenario) => {
            ("Save", "a scenario that replays this run, edits and all")
        }
        Question::Path(Document::Picture) => ("Picture", "this screen, as an .svg or a .txt file"),
        Question::Path(Document::Report) => {
            ("Export", "the report so far, as `run --json` prints it")
        }
    };
    let (advice, ink) = prompt.error.as_deref().map_or((advice, Ink::Dim), |e| (e, Ink::Trouble));
    let lines = format::wrap(advice, WIDTH.min(screen.width).saturating_sub(4));
    let height = cells(lines.len()) + 3;
    // A filter keeps out of the way of what it filters.
    if prompt.question == Question::RequestFilter {
        screen = screen.cut_bottom(height + 1);
    }
    let mut inside = canvas.popup(centred(screen, WIDTH, height), title, "enter · esc");
    input(canvas, inside.cut_top(1), &prompt.text, prompt.is_suggestion);
    canvas.paragraph(&mut inside, advice, ink);
}

fn key_advice(Key { help, choices, .. }: &Key) -> String {
    let choices =
        if choices.is_empty() { String::new() } else { format!("\ntab: {}", choices.join(", ")) };
    format!("{help}{choices}\nIf it cannot change in mid-run, a second run has it from the start.")
}

/// Text with a cursor after it. Of too much, the end is shown.
pub fn input(canvas: &mut Canvas, row: Rect, text: &str, is_suggestion: bool) {
    let room = usize::from(row.width.saturating_sub(3));
    let tails = text.char_indices().rev().map(|(start, _)| &text[start..]);
    let shown = tails.take_while(|tail| width(tail) <= room).last().unwrap_or_default();
    let shown = if is_suggestion { shown.underlined() } else { shown.bold() };
    canvas.text(row, vec!["› ".fg(Ink::Accent), shown, " ".reversed()]);
}

pub fn confirm(canvas: &mut Canvas, screen: Rect, title: &str, text: &str) {
    let lines = format::wrap(text, WIDTH.min(screen.width).saturating_sub(4));
    let mut inside = canvas.popup(centred(screen, WIDTH, cells(lines.len()) + 3), title, "");
    canvas.text(
        inside.cut_bottom(1),
        vec!["y".fg(Ink::Accent).bold(), " goes ahead; any other key does not".into()],
    );
    canvas.lines(inside, lines.into_iter().map(Into::into));
}
