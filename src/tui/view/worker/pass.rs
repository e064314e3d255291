//! What the scheduler did with its latest pass, and what it had to leave.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::base::text::{count, duration, plural};
use crate::cluster::RankStatus;
use crate::engine::{Blocked, Pass, Shortage};
use crate::live::{Side, WorkerDetail};
use crate::tui::state;
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{DECODE, PREFILL, place};
use crate::tui::widget::rect::Cut;
use crate::tui::widget::{Canvas, bar, format};
use crate::workload::RequestId;

pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    side: &Side,
    worker: &WorkerDetail,
    rank: &RankStatus,
) {
    let pass = &rank.pass;
    let title = format!("Last pass of {}", place(side, rank.place));
    if pass.token_budget == 0 {
        let inside = canvas.panel(area, &title, "");
        return canvas.placeholder(inside, "no pass yet");
    }
    let length = duration(pass.ends.saturating_sub(pass.starts));
    let now = side.position.time;
    let began = if pass.starts > now { "begins" } else { "began" };
    let verb = if pass.ends > now { "takes" } else { "took" };
    let note = match pass.scheduled.len() {
        0 => format!("formed at {}, with nothing to run", format::clock(pass.formed)),
        _ => format!("{began} at {}, {verb} {length}", format::clock(pass.starts)),
    };
    let mut inside = canvas.panel(area, &title, note);

    let [decode, prefill] = [true, false].map(|is_decode| {
        let steps = pass.scheduled.iter().filter(|step| step.is_decode == is_decode);
        steps.map(|step| u64::from(step.tokens)).sum::<u64>()
    });
    let mut row = inside.cut_top(1);
    let mut figures = bar::legend([
        (DECODE, format!("{} decode", count(decode))),
        (PREFILL, format!("{} prefill", count(prefill))),
    ]);
    figures.push_span(format!("  budget {} tokens", count(pass.token_budget)).fg(Ink::Dim));
    canvas.text_right(row.cut_right(50), figures);
    let parts = [(DECODE, decode as f64), (PREFILL, prefill as f64)];
    bar::meter(canvas, row, &parts, pass.token_budget.into());

    canvas.text(inside.cut_top(1), deeds(pass, worker));
    let newcomer = rank.requests.iter().find(|request| state::is_queued(request));
    let queue = match (pass.blocked, newcomer) {
        (Some(blocked), _) => left_waiting(blocked, worker),
        (None, Some(it)) => {
            format!("{} waits for the next pass", worker.label(it.id)).fg(Ink::Queue)
        }
        (None, None) => "nobody was left waiting".fg(Ink::Dim),
    };
    canvas.text(inside, queue);
}

fn deeds(pass: &Pass, worker: &WorkerDetail) -> Line<'static> {
    let finishing = pass.scheduled.iter().filter(|step| step.finishes);
    let groups: [(&str, Ink, Vec<RequestId>); 5] = [
        ("preempted", Ink::Warning, pass.preempted.iter().map(|it| it.victim).collect()),
        ("admitted", Ink::Prefill, pass.admitted.iter().map(|it| it.request).collect()),
        ("finishes", Ink::Good, finishing.map(|step| step.request).collect()),
        ("loads", Ink::Shared, pass.loading.iter().map(|load| load.request).collect()),
        ("waits on an offload for", Ink::Shared, pass.awaiting_offload.clone()),
    ];
    let mut line =
        Line::from(format!("a batch of {}", plural(pass.scheduled.len() as u64, "request")));
    for (verb, ink, ids) in groups.into_iter().filter(|group| !group.2.is_empty()) {
        let mut names: Vec<_> = ids.iter().take(3).map(|&id| worker.label(id)).collect();
        names.extend((ids.len() > 3).then(|| format!("{} more", ids.len() - 3)));
        line.extend([" · ".fg(Ink::Faint), format!("{verb} {}", names.join(", ")).fg(ink)]);
    }
    line
}

fn left_waiting(blocked: Blocked, worker: &WorkerDetail) -> Span<'static> {
    let lack = match (blocked.by, blocked.blocks) {
        (Shortage::KvBlocks, Some((needs, has))) => {
            format!("KV blocks: it needs {}, and can have {}", count(needs), count(has))
        }
        (Shortage::KvBlocks, None) => "KV blocks".into(),
        (Shortage::TokenBudget, _) => "token budget".into(),
        (Shortage::SequenceSlot, _) => "a sequence slot".into(),
    };
    format!("{} is next, and waits for {lack}", worker.label(blocked.request)).fg(Ink::Queue)
}
