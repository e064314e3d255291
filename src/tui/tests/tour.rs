//! The guided tour says only what its run shows.

use super::at;
use crate::base::time::SECOND;
use crate::tui::Rehearsal;
use crate::tui::state::View;

#[test]
fn it_shows_every_caption_whole_and_long_enough_in_three_minutes() {
    let mut screen = Rehearsal::open("tour", &[], 80, 24).unwrap();
    let captions = screen.side().setup.scenario.captions.clone();
    let mut seconds_shown = vec![0; captions.len()];
    let mut views = Vec::new();
    for _ in 0..180 {
        screen.wait(0.999).wait(0.001);
        let index = screen.snapshot.caption.as_ref().unwrap().number - 1;
        let words = captions[index].text.rsplit(' ').next().unwrap();
        screen.shows(words);
        seconds_shown[index] += 1;
        views.push(screen.state.view);
    }
    assert!(screen.snapshot.playback.finished);
    assert!(seconds_shown.iter().all(|&seconds| seconds >= 8), "{seconds_shown:?}");
    views.dedup();
    assert_eq!(views, [View::Worker, View::Requests, View::Router, View::Cluster]);
}

#[test]
fn its_lessons_hold() {
    at("tour", 27.2).shows("a batch of 4 requests");
    assert_eq!(at("tour", 88.0).side().totals.preemptions, 0);

    let mut screen = at("tour", 180.0);
    let page = screen.resize(80, 60).press("3").side().requests.clone().unwrap();
    let records = || page.rows.iter().map(|row| &row.record);
    let named = |name| records().find(|record| record.label() == name).unwrap();
    assert_eq!(
        [named("gus"), named("hal"), named("ivy")].map(|it| it.cached_tokens),
        [0, 384, 384]
    );
    assert!(named("ned").preemptions > 0);
    let hits = |seconds: std::ops::Range<u64>| -> u32 {
        let arrivals = records().filter(|record| seconds.contains(&(record.arrival / SECOND)));
        arrivals.map(|record| record.cached_tokens).sum()
    };
    assert!(hits(150..170) > 3 * hits(130..150), "{} against {}", hits(150..170), hits(130..150));
}
