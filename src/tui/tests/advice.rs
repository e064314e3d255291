//! Asking for advice, and playing a fix.

use super::*;

#[test]
fn a_fix_plays_beside_the_original_and_meets_the_objective() {
    let mut screen = at("preemption-storm", 40.0);
    screen.shows("A advise").press("A").shows("KV cache capacity").shows("Fix 1").shows("--set ");
    screen.press("j").shows("Fix 2").press("k\n").shows("side B has the fix");
    assert_eq!((screen.state.view, screen.snapshot.playback.now), (View::Compare, 0));
    screen.press("*").wait(1.0);
    let verdicts = screen.session.reports().into_iter().map(|(_, report)| report.meets_objective());
    assert_eq!(Vec::from_iter(verdicts), [Some(false), Some(true)]);
    // Trying the next one loses nothing.
    screen.press("Aj\n").lacks("Lose your changes?").shows("side B has the fix");
}

#[test]
fn advice_is_for_the_run_with_its_edits() {
    let mut screen = at("steady", 1.0);
    screen.press("A").shows("Room").press("⎋");
    screen.command(Command::Set("engine.max_num_seqs=2".into()));
    screen.press("A").shows("Sequence slots").press("\n*").wait(1.0);
    let verdicts = screen.session.reports().into_iter().map(|(_, report)| report.meets_objective());
    assert_eq!(Vec::from_iter(verdicts), [Some(false), Some(true)]);
}
