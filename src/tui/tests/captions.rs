//! Captions and chapters, as a presenter meets them.

use crate::tui::Rehearsal;
use crate::tui::state::View;

fn talk(captions: &str) -> Rehearsal {
    let set = [&format!("captions={captions}"), "dashboard={speed: 0.01, view: cluster}"];
    Rehearsal::open("tiny", &set, 80, 24).unwrap()
}

const CHAPTERS: &str = "[{at: 0s, chapter: Start, text: One, view: worker}, {at: 10ms, text: Two},
    {when: preempt, chapter: Trouble, text: Three, view: schedule, speed: 0.02},
    {at: 60ms, text: Four, request: dee},
    {at: 90ms, chapter: End, text: Five, view: requests, pause: true}]";

#[test]
fn two_at_one_time_both_show_and_pause_again_after_a_rewind() {
    let mut screen = talk(
        r#"[{at: 20ms, text: First, pause: true}, {at: 20ms, text: Second, pause: true},
        {at: 50ms, text: "Title\n- one\n- two\n- three\n- four\n- five\n", pause: true}]"#,
    );
    for _ in 0..2 {
        screen.wait(9.0).shows("paused").shows("00:00.020").shows("First").lacks("Second");
        screen.press(" ").shows("paused").shows("00:00.020").shows("First").shows("Second");
        screen
            .press(" ")
            .wait(9.0)
            .shows("00:00.050")
            .shows("Title")
            .shows("- five")
            .lacks("First");
        screen.press("{").lacks("Title").press(" ");
    }
    talk("[{at: 20ms, text: First}, {at: 20ms, text: Second}]")
        .wait(3.0)
        .shows("First")
        .shows("Second");
}

#[test]
fn a_presenter_moves_by_chapter_both_ways() {
    let mut screen = talk(CHAPTERS);
    screen.shows("1 of 3: Start").shows(") next chapter");
    for _ in 0..2 {
        screen
            .press(")")
            .shows("2 of 3: Trouble")
            .shows("00:00.040")
            .shows("running")
            .shows("0.02×");
        screen.shows("Schedule of w0").shows("▸cy");
        screen.press(")").shows("3 of 3: End").shows("00:00.090").shows("paused");
        assert_eq!((screen.state.view, screen.state.request), (View::Requests, None));
        screen.press(")").shows("this is the last chapter");
        screen.press("(").shows("Three").shows("paused").shows("▸cy");
        screen.press("((").shows("One").shows("00:00.000").press(" ");
        assert_eq!((screen.state.view, screen.state.request), (View::Worker, None));
    }
}

#[test]
fn seeking_selects_what_playing_does() {
    for (seconds, time) in [(3.0, "0.03"), (5.5, "0.07"), (9.0, "0.09")] {
        let (mut played, mut sought) = (talk(CHAPTERS), talk(CHAPTERS));
        (0..(seconds * 10.0) as u32).for_each(|_| _ = played.wait(0.1));
        sought.press(&format!("g{time}\n"));
        let selection =
            |it: &Rehearsal| (it.state.view, it.state.request, it.snapshot.caption.clone());
        assert_eq!(selection(&played), selection(&sought), "{time}");
    }
    talk(CHAPTERS).press("g0.07\n").shows("▸dee");
}

#[test]
fn a_chapter_that_never_comes_says_so_and_stays() {
    let mut screen = talk("[{at: 0s, text: One}, {when: reject, text: Two}]");
    screen.wait(1.0).press(")").shows("the run ends before").shows("00:00.010").shows("One");
}

#[test]
fn a_caption_shapes_the_schedule() {
    let mut screen = talk(
        "[{at: 10ms, text: A, view: schedule, schedule: {span: 58ms}},
        {at: 20ms, text: B, schedule: {all_workers: true}}, {at: 30ms, text: C, view: schedule}]",
    );
    screen.press(")").shows("width is time: 1 ms a column").press(")").shows("of the cluster");
    screen.press(")").shows("a column for each pass");
}

#[test]
fn a_caption_that_names_no_request_says_so() {
    talk("[{at: 0s, text: One, request: eve}]").shows("no request is called that");
}
