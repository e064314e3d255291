//! The selected pass's decisions, in order.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::marks;
use crate::base::text::{duration, plural, sanitize};
use crate::base::time::Nanos;
use crate::live::schedule::NumberedPass;
use crate::live::schedule::{Act, Decision, Timetable};
use crate::tui::theme::Ink;
use crate::tui::view::{Scene, vocabulary};
use crate::tui::widget::rect::Cut;
use crate::tui::widget::{Canvas, format};

/// The cells before a sentence: its mark and a space.
const INDENT: u16 = 2;

pub fn draw(canvas: &mut Canvas, area: Rect, Scene { side, .. }: Scene, table: &Timetable) {
    let Some((pass, decisions)) = &table.selected else {
        let inside = canvas.panel(area, "Decisions", "");
        let why = if table.passes.is_empty() {
            "press . for the first pass"
        } else {
            "no pass runs there"
        };
        return canvas.placeholder(inside, why);
    };
    let mut inside =
        canvas.panel(area, &format!("Pass {}", pass.number), times(pass, side.position.time));
    let mut told: Vec<_> = decisions.iter().map(|it| (it.act, lines(it, inside.width))).collect();

    // Where they do not all fit, the routine ones go first.
    let mut rows: usize = told.iter().map(|(_, lines)| lines.len()).sum();
    while rows > inside.height.into() && told.len() > 1 {
        let dullest = (0..told.len()).rev().min_by_key(|&index| interest(told[index].0));
        rows -= told.remove(dullest.unwrap_or(0)).1.len();
    }
    if told.len() < decisions.len() || rows > inside.height.into() {
        let hidden = (decisions.len() - told.len()).max(1) as u64;
        canvas.footnote(
            area,
            format!("no room for {}", plural(hidden, "decision")).fg(Ink::Dim).into(),
        );
    }
    for (act, lines) in told {
        let mut rows = inside.cut_top(lines.len() as u16);
        if let Some(swatch) = marks::of_act(act) {
            canvas.text(rows, swatch.span());
        }
        rows.cut_left(INDENT);
        canvas.lines(rows, lines);
    }
}

fn interest(act: Act) -> u8 {
    match act {
        Act::Preempted => 3,
        Act::Waiting => 2,
        Act::Token => 0,
        _ => 1,
    }
}

fn times(pass: &NumberedPass, now: Nanos) -> String {
    let (formed, length) = (format::clock(pass.formed), duration(pass.ends - pass.starts));
    let takes = if pass.ends > now { "takes" } else { "took" };
    match pass.starts - pass.formed {
        0 => format!("formed at {formed}, {takes} {length}"),
        ahead => format!("formed at {formed}, {} ahead; {takes} {length}", duration(ahead)),
    }
}

fn lines(decision: &Decision, width: u16) -> Vec<Line<'static>> {
    let label = decision.subject.as_ref().map(|(id, label)| (*id, sanitize(label)));
    let sentence = match &label {
        Some((_, label)) => format!("{label} {}", decision.text),
        None => decision.text.clone(),
    };
    let line = |(index, text): (usize, String)| match &label {
        Some((id, label)) if index == 0 && text.starts_with(&**label) => {
            Line::from(vec![vocabulary::name(*id, label), text[label.len()..].to_owned().into()])
        }
        _ => text.into(),
    };
    format::wrap(&sentence, width.saturating_sub(INDENT))
        .into_iter()
        .enumerate()
        .map(line)
        .collect()
}
