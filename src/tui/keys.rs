//! The one key table. The help, the hints and the command palette are all made from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::action::{
    Action, Arrange::*, Dialog::*, Document, Explore::*, Move::*, Play::*, Scale, Target::*,
};
use super::state::View;
use crate::live::Snapshot;

#[derive(Clone, Copy)]
pub struct Binding {
    /// Their names, separated by spaces. With none, only the palette reaches the action.
    pub keys: &'static str,
    pub action: Action,
    /// What a hint calls it.
    pub word: &'static str,
    pub help: &'static str,
}

const fn key(
    keys: &'static str,
    action: Action,
    word: &'static str,
    help: &'static str,
) -> Binding {
    Binding { keys, action, word, help }
}

#[rustfmt::skip]
pub const SECTIONS: &[(&str, &[Binding])] = {
    use Action::*;
    &[
    ("Play", &[
        key("space", Play(TogglePause), "pause", "Pause or resume"),
        key(".", Play(StepPass), "step", "Step one pass forward"),
        key(",", Play(StepBack), "back", "Step one pass back"),
        key(">", Play(StepEvent), "event", "Step one event"),
        key("+ =", Play(Faster), "faster", "Faster"),
        key("- _", Play(Slower), "slower", "Slower"),
        key("0", Play(RealTime), "real time", "Real-time speed"),
        key("*", Play(FlatOut), "flat out", "Flat out"),
        key("", Open(Speed), "speed", "Set the speed"),
        key("r", Play(Restart), "restart", "Restart, keeping edits"),
        key("o", Open(Scenarios), "open", "Open a scenario"),
    ]),
    ("General", &[
        key(":", Open(Palette), "commands", "Command palette"),
        key("?", Open(Help), "help", "Help"),
        key("ctrl-l", Redraw, "redraw", "Redraw the screen"),
        key("ctrl-z", Suspend, "suspend", "Suspend"),
        key("q ctrl-c", Quit, "quit", "Quit"),
    ]),
    ("Timeline", &[
        key("[", Play(Earlier), "earlier", "Seek a little earlier"),
        key("]", Play(Later), "later", "Seek a little later"),
        key("{", Play(Earliest), "start", "Seek to the start"),
        key("}", Play(Latest), "latest", "Seek to the furthest point seen"),
        key(")", Play(NextChapter), "next chapter", "Next chapter of the captions"),
        key("(", Play(PreviousChapter), "previous", "Previous chapter"),
        key("g", Open(GoTo), "go to", "Go to a time"),
    ]),
    ("What if", &[
        key("w", Open(WhatIf), "what if", "Change any setting, or add a fault"),
        key("A", Open(Advice), "advise", "Advice: the cause, and fixes"),
            key("I", Play(Twin), "twin", "Twin of the real servers, or back"),
            key("f", Play(Fork), "fork", "Fork: run two futures side by side"),
        key("d", Arrange(OtherSide), "other side", "Switch to the other side"),
        key("F", Play(Unfork), "keep", "Keep this side, drop the other"),
        key("U", Play(DiscardChanges), "discard", "Start again without edits"),
        key("s", Open(Write(Document::Scenario)), "save", "Save the scenario with its edits"),
        key("e", Open(Write(Document::Report)), "export", "Export the report as JSON"),
        key("p", Open(Write(Document::Picture)), "picture", "Save this screen as SVG or text"),
    ]),
    ("Breakpoints", &[
        key("n", Play(ToNext(Preemption)), "next preemption", "Next preemption"),
        key("N", Play(ToPrevious(Preemption)), "previous", "Previous preemption"),
        key("v", Play(ToNext(Eviction)), "next eviction", "Next eviction"),
        key("V", Play(ToPrevious(Eviction)), "previous", "Previous eviction"),
        key("x", Play(ToNext(Rejection)), "next rejection", "Next rejection"),
        key("X", Play(ToPrevious(Rejection)), "previous", "Previous rejection"),
        key("m", Play(ToNext(Miss)), "next miss", "Next objective miss"),
        key("M", Play(ToPrevious(Miss)), "previous", "Previous objective miss"),
        key("t", Play(ToNext(SelectedRequest)), "track", "Selected request's next event"),
        key("T", Play(ToPrevious(SelectedRequest)), "previous", "Selected request's previous event"),
        key("b", Open(Breakpoints), "break", "Add or remove a breakpoint"),
        key("c", Play(ToNext(Breakpoint)), "continue", "Run to the next breakpoint"),
        key("C", Play(ToPrevious(Breakpoint)), "previous", "Back to the previous breakpoint"),
        key("B", Play(ClearBreakpoints), "clear", "Clear all breakpoints"),
    ]),
    ("Views", &[
        key("1", Show(View::Cluster), "Cluster", "Cluster view"),
        key("2", Show(View::Worker), "Worker", "Worker view"),
        key("3", Show(View::Requests), "Requests", "Requests view"),
        key("4", Show(View::Router), "Router", "Router view"),
        key("5", Show(View::Report), "Report", "Report view"),
        key("6", Show(View::Compare), "Compare", "Compare view"),
        key("7", Show(View::Schedule), "Schedule", "Schedule view"),
        key("tab", NextView, "view", "Next view"),
        key("shift-tab", PreviousView, "view", "Previous view"),
        key("enter", Inspect, "inspect", "Inspect, or jump there"),
        key("esc", Back, "back", "Back, or clear"),
        key("/", Open(Filter), "filter", "Filter events or requests"),
        key("S", Arrange(NextSort), "sort", "Sort by the next column"),
        key("R", Arrange(Reverse), "reverse", "Reverse the order"),
        key("H", Arrange(HeatMap), "heat map", "Heat map of the workers"),
        key("z", Arrange(WholeRun), "zoom", "Recent past or whole run"),
        key("a", Arrange(AllEvents), "all events", "Events: all or notable"),
        key("K", Arrange(OlderEvents), "older", "Scroll to older events"),
        key("J", Arrange(NewerEvents), "newer", "Scroll to newer events"),
    ]),
    ("Schedule", &[
        key("i", Rescale(Scale::In), "zoom in", "Zoom in"),
        key("u", Rescale(Scale::Out), "zoom out", "Zoom out"),
        key("y", Rescale(Scale::Time), "width", "Width: passes or time"),
        key("W", Rescale(Scale::Workers), "workers", "Rows: requests or workers"),
    ]),
    ("Explore", &[
        key("|", Explore(ToggleCursor), "cursor", "Time cursor on the charts"),
        key("O", Explore(NextChart), "other chart", "Make the next chart large"),
        key("Z", Explore(EnlargeNext), "enlarge", "Enlarge the next panel"),
        key("P", Open(Panels), "panels", "Hide or show panels"),
    ]),
    ("Move", &[
        key("↑ k", Move(Up), "up", "Up"),
        key("↓ j", Move(Down), "down", "Down"),
        key("← h", Move(Left), "previous", "Left: other worker or sort"),
        key("→ l", Move(Right), "next worker", "Right: other worker or sort"),
        key("pgup", Move(PageUp), "page up", "Page up"),
        key("pgdn", Move(PageDown), "page down", "Page down"),
        key("home", Move(First), "first", "First"),
        key("end G", Move(Last), "last", "Last"),
    ]),
    ]
};

/// What has another meaning on real servers.
const REAL_HELP: [(Action, &str); 5] = [
    (Action::Play(StepPass), "Step one scrape forward"),
    (Action::Play(StepBack), "Step one scrape back"),
    (Action::Play(Restart), "Replay from the start"),
    (Action::Play(Latest), "Go to the latest scrape"),
    (Action::Open(Filter), "Filter the events"),
];

/// Real servers have only what their metrics can show, so an action that is not listed here is
/// for a simulation.
pub fn is_offered(action: Action, snapshot: &Snapshot) -> bool {
    use Action::*;
    let is_for_both = match action {
        Play(Twin) => return snapshot.real().is_some() || snapshot.is_twin,
        Play(ToNext(target) | ToPrevious(target)) => {
            matches!(target, Preemption | Rejection | Breakpoint)
        }
        Play(play) => matches!(
            play,
            TogglePause
                | StepPass
                | StepBack
                | Faster
                | Slower
                | RealTime
                | FlatOut
                | Restart
                | Earlier
                | Later
                | Seek(_)
                | Earliest
                | Latest
                | ClearBreakpoints
        ),
        Open(dialog) => matches!(
            dialog,
            Help | Palette
                | Panels
                | Breakpoints
                | GoTo
                | Speed
                | Filter
                | Write(Document::Picture)
        ),
        Show(view) => View::available(snapshot).contains(&view),
        Arrange(arrange) => arrange != OtherSide,
        _ => matches!(
            action,
            Move(_)
                | Select(_)
                | Explore(_)
                | NextView
                | PreviousView
                | Inspect
                | Back
                | Redraw
                | Suspend
                | Quit
                | Nothing
        ),
    };
    is_for_both || snapshot.real().is_none()
}

/// Those of `bindings` that do something here, in the words that fit.
pub fn offered<'a>(
    bindings: impl IntoIterator<Item = &'a Binding>,
    snapshot: &Snapshot,
) -> impl Iterator<Item = Binding> {
    let worded = |binding: &Binding| {
        let real = REAL_HELP.iter().find(|it| it.0 == binding.action && snapshot.real().is_some());
        Binding { help: real.map_or(binding.help, |it| it.1), ..*binding }
    };
    bindings.into_iter().filter(|binding| is_offered(binding.action, snapshot)).map(worded)
}

pub fn bindings() -> impl Iterator<Item = &'static Binding> {
    SECTIONS.iter().flat_map(|(_, bindings)| *bindings)
}

pub fn action_for(key: KeyEvent) -> Option<Action> {
    let name = name(key)?;
    let binding = bindings().find(|binding| binding.keys.split(' ').any(|key| key == name))?;
    Some(binding.action)
}

/// The first key of an action that reads the same under `--ascii`, and its word.
pub fn hint(action: Action) -> (&'static str, &'static str) {
    let binding = bindings().find(|binding| binding.action == action);
    binding.map_or(("", ""), |found| {
        (found.keys.split(' ').find(|key| key.is_ascii()).unwrap_or(""), found.word)
    })
}

const NAMED: [(KeyCode, &str); 13] = [
    (KeyCode::Char(' '), "space"),
    (KeyCode::Up, "↑"),
    (KeyCode::Down, "↓"),
    (KeyCode::Left, "←"),
    (KeyCode::Right, "→"),
    (KeyCode::PageUp, "pgup"),
    (KeyCode::PageDown, "pgdn"),
    (KeyCode::Home, "home"),
    (KeyCode::End, "end"),
    (KeyCode::Tab, "tab"),
    (KeyCode::BackTab, "shift-tab"),
    (KeyCode::Enter, "enter"),
    (KeyCode::Esc, "esc"),
];

fn name(key: KeyEvent) -> Option<String> {
    match (key.code, NAMED.iter().find(|named| named.0 == key.code)) {
        (KeyCode::Char(c), _) if key.modifiers.contains(KeyModifiers::CONTROL) => {
            Some(format!("ctrl-{c}"))
        }
        (_, Some((_, name))) => Some((*name).into()),
        (code, None) => code.as_char().map(String::from),
    }
}

/// Keys by their names, between spaces. Any other word is typed letter by letter.
pub fn parse(names: &str) -> impl Iterator<Item = KeyEvent> {
    names.split_whitespace().flat_map(|word| match NAMED.iter().find(|named| named.1 == word) {
        Some(&(code, _)) => vec![code.into()],
        None => word.chars().map(|letter| KeyCode::Char(letter).into()).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_meanings() {
        let mut seen = std::collections::BTreeSet::new();
        for key in bindings().flat_map(|binding| binding.keys.split_whitespace()) {
            assert!(seen.insert(key), "{key}");
        }
    }
}
