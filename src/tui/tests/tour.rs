//! The built-in talks, played from start to end. Each caption's claims are checked against the
//! run, and against what is on screen while it shows.

use crate::base::time::{MILLISECOND, SECOND};
use crate::event::RequestRecord;
use crate::input::BUILTINS;
use crate::live::blocks::BlockTables;
use crate::tui::Rehearsal;

/// Every built-in scenario with captions has a test here.
const TALKS: [&str; 5] =
    ["tour", "static-batching", "async-scheduling", "hybrid-cache", "pipeline"];
const FRAMES_A_SECOND: usize = 2;
/// A caption stays for long enough to be read at this pace.
const WORDS_A_SECOND: usize = 4;

struct Talk {
    /// Those that no test has come to yet, each with its text.
    captions: std::vec::IntoIter<(String, Shown)>,
    records: Vec<RequestRecord>,
}

/// What the screen held while a caption showed.
#[derive(Clone, Default)]
struct Shown {
    /// At 80x24, and at 120x35.
    frames: [Vec<String>; 2],
    blocks: Vec<BlockTables>,
}

impl Talk {
    fn play(name: &str, set: &[&str]) -> Self {
        let mut screens =
            [(80, 24), (120, 35)].map(|(x, y)| Rehearsal::open(name, set, x, y).unwrap());
        let listed = screens[0].side().setup.scenario.captions.clone();
        let mut captions: Vec<_> =
            listed.into_iter().map(|it| (it.text, Shown::default())).collect();
        for (size, screen) in screens.iter_mut().enumerate() {
            loop {
                let (text, shown) =
                    &mut captions[screen.snapshot.caption.as_ref().unwrap().number - 1];
                assert_eq!(screen.snapshot.caption.as_ref().unwrap().text, *text);
                screen.shows(text.rsplit(' ').next().unwrap());
                // A caption's own words and marks are no evidence for it.
                let frame = screen.text();
                shown.frames[size].push(frame[..frame.rfind('╭').unwrap()].into());
                shown.blocks.extend(screen.side().blocks.clone());
                if screen.snapshot.playback.finished {
                    break;
                }
                screen.wait(1.0 / FRAMES_A_SECOND as f64);
            }
        }
        for (text, shown) in captions.iter().rev().skip(1).filter(|_| set.is_empty()) {
            let (seconds, words) =
                (shown.frames[0].len() / FRAMES_A_SECOND, text.split(' ').count());
            assert!(seconds * WORDS_A_SECOND >= words, "{seconds} s are too few for: {text}");
        }
        Self { captions: captions.into_iter(), records: screens[0].records() }
    }

    /// The next caption, which makes these claims.
    #[track_caller]
    fn says(&mut self, claims: &[&str]) -> Shown {
        let (text, shown) = self.captions.next().unwrap();
        assert!(claims.iter().all(|claim| text.contains(claim)), "{text}");
        shown
    }

    #[track_caller]
    fn ends(mut self) {
        assert_eq!(self.captions.next().map(|(text, _)| text), None);
    }

    #[track_caller]
    fn request(&self, label: &str) -> &RequestRecord {
        self.records.iter().find(|record| record.label() == label).unwrap()
    }

    fn ttft_ms(&self, label: &str) -> u64 {
        self.request(label).to_first_token / MILLISECOND
    }
}

impl Shown {
    /// At both sizes, some frame has all of `words`. A run of spaces counts as one.
    #[track_caller]
    fn shows(&self, words: &[&str]) -> &Self {
        for frames in &self.frames {
            let squeezed = |frame: &String| {
                frame.split(' ').filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ")
            };
            let found =
                frames.iter().map(squeezed).any(|frame| words.iter().all(|it| frame.contains(it)));
            assert!(found, "{words:?} is not in\n{}", frames.last().unwrap());
        }
        self
    }

    /// For each frame, how many blocks of a cache group are held.
    fn held(&self, group: u32) -> impl Iterator<Item = usize> {
        self.blocks.iter().map(move |tables| {
            let blocks = tables.slots.iter().flatten().map(|slot| &slot.block);
            blocks.filter(|block| block.name.group == group && !block.holders.is_empty()).count()
        })
    }
}

#[test]
fn no_talk_goes_untested() {
    let talks = BUILTINS.iter().filter(|builtin| builtin.text.contains("\ncaptions:"));
    assert!(talks.map(|builtin| builtin.name).eq(TALKS));
}

#[test]
fn the_tour() {
    let mut talk = Talk::play("tour", &[]);
    assert!(talk.records.iter().all(|record| record.end <= 180 * SECOND));
    talk.says(&["prefills (■) three prompts", "one token (●)"]).shows(&[
        "ada ■4 ● ●✓",
        "bob ■4 ● ● ●",
        "cy ■4 ●",
    ]);
    talk.says(&["dee waits eight passes", "only bob"]).shows(&["▸dee ╌", "bob decodes 1 token"]);
    assert_eq!((talk.ttft_ms("dee"), talk.request("bob").end), (9000, 12 * SECOND));

    talk.says(&["The same four requests"]).shows(&["Schedule of w1", "eve ■4 ● ●✓"]);
    let lengths = |label| (talk.request(label).input_length, talk.request(label).output_length);
    assert_eq!(
        ["ada", "bob", "cy", "dee"].map(lengths),
        ["eve", "finn", "gus", "hal"].map(lengths)
    );
    talk.says(&["took one pass, where dee's took nine"])
        .shows(&["▸hal ■4 ● ●✓", "tokens 12 3 3 2 6"]);
    assert_eq!(talk.ttft_ms("hal"), 1000);

    talk.says(&["12 tokens", "has 27", "three chunks", "every pass"])
        .shows(&["jo ■11 ■11 ■5 ●", "of 12"]);
    assert_eq!(talk.request("ivy").latency(), 11 * SECOND);

    let paged = talk.says(&["blocks of 4 tokens", "her last is full"]);
    paged.shows(&["of 4 tokens", "kim →", "(last is full)"]);
    talk.says(&["have finished", "stay cached"]).shows(&["0 in use", "evicted next", "□"]);
    assert!(["kim", "lee"].iter().all(|label| talk.request(label).end <= 64 * SECOND));

    talk.says(&["16 tokens", "in two passes"]).shows(&["max →"]);
    assert_eq!((talk.request("max").cached_tokens, talk.ttft_ms("max")), (0, 2000));
    let sharing = talk.says(&["four blocks (▣)", "one copy serves all three"]);
    sharing.shows(&["▣", "max →", "ned →", "oz →"]);
    let by_all = |it: &BlockTables| {
        it.slots.iter().flatten().filter(|it| it.block.holders.len() == 3).count()
    };
    assert_eq!(sharing.blocks.iter().map(by_all).max(), Some(4));
    assert_eq!(["ned", "oz"].map(|label| talk.request(label).cached_tokens), [16, 16]);

    talk.says(&["Three requests are admitted", "climb to 12"]).shows(&["raj ■8", "12 of 12"]);
    talk.says(&["raj, is preempted", "recompute"])
        .shows(&["raj is preempted, as the last admitted"])
        .shows(&["↻"]);
    talk.says(&["slowest first", "raj is at the top"]).shows(&["▸raj", "×"]);
    assert_eq!(talk.records.iter().max_by_key(|record| record.latency()).unwrap().label(), "raj");
    assert_eq!(talk.records.iter().filter(|record| record.preemptions > 0).count(), 1);

    let questions = |talk: &Talk, from: u64, to: u64| -> Vec<_> {
        let asked = talk.records.iter().filter(|it| (from..to).contains(&(it.arrival / SECOND)));
        asked.map(|record| (record.cached_tokens, record.to_first_token / SECOND)).collect()
    };
    talk.says(&["three workers", "computed in full"]).shows(&[
        "Candidates for a2",
        "w0",
        "w1",
        "w2",
    ]);
    let blind = questions(&talk, 130, 145);
    assert!(blind.iter().all(|&(cached, _)| cached == 0) && blind.contains(&(0, 2)));
    talk.says(&["every question goes to a worker that has its document"])
        .shows(&["Candidates for b3"]);
    assert_eq!(questions(&talk, 145, 165), [(16, 1); 6]);
    talk.says(&["down to one pass"]).shows(&["Workers", "w2"]);
    talk.says(&["( to go back a chapter"]);
    talk.ends();
}

#[test]
fn static_batching() {
    let mut talk = Talk::play("static-batching", &[]);
    let passes = |talk: &Talk, worker: u32| {
        let ours = || talk.records.iter().filter(|it| it.place.unwrap().worker == worker);
        let (first, last) = (ours().map(|it| it.arrival).min(), ours().map(|it| it.end).max());
        (last.unwrap() - first.unwrap()) / (250 * MILLISECOND)
    };
    talk.says(&["until b0 ends", "54 passes"]).shows(&["Schedule of w0", "╌╌╌╌", "e0 waits"]);
    assert_eq!(passes(&talk, 0), 54);
    assert!(
        talk.request("e0").arrival + talk.request("e0").to_first_token > talk.request("b0").end
    );
    talk.says(&["30 passes: no longer than b1 alone"]).shows(&["Schedule of w1", "✓"]);
    assert_eq!((passes(&talk, 1), talk.request("b1").output_length), (30, 30));
    talk.ends();
}

#[test]
fn async_scheduling() {
    let mut talk = Talk::play("async-scheduling", &[]);
    talk.says(&["already formed the next"]).shows(&["ada ■8 ● ◌ ◌", "GPU ▶ ◌"]);
    talk.says(&["during pass 12", "joins pass 14", "2.5 s", "1.5 s"])
        .shows(&["Pass 14", "bob is admitted"]);
    let without = Talk::play("async-scheduling", &["engine.async_scheduling=false"]);
    assert_eq!((talk.ttft_ms("bob"), without.ttft_ms("bob")), (2500, 1500));
    talk.says(&["from pass 25", "pass 26", "thrown away"]).shows(&["●✓ ∘", "∘ thrown away"]);
    assert_eq!(talk.request("bob").end, 25 * SECOND);
    talk.ends();
}

#[test]
fn hybrid_cache() {
    let mut talk = Talk::play("hybrid-cache", &[]);
    let growing = talk.says(&["two block tables", "grows"]);
    growing.shows(&["ada global →", "window →"]);
    let sliding = talk.says(&["last 5 tokens", "never holds more than two"]);
    sliding.shows(&["window → · ·"]);
    assert_eq!([growing.held(0).max(), sliding.held(0).max()], [Some(4), Some(7)]);
    assert_eq!(growing.held(1).chain(sliding.held(1)).max(), Some(2));
    let state = talk.says(&["one state (◆)", "saved (◇)"]);
    state.shows(&["bob global →", "state →", "◆", "◇"]);
    // The state that a pass reads, and the one that it writes.
    assert!(state.held(1).max() <= Some(2));
    talk.says(&["those 8 tokens"]).shows(&["cy global →"]);
    assert_eq!(talk.request("cy").cached_tokens, 8);
    talk.ends();
}

#[test]
fn pipeline() {
    let mut talk = Talk::play("pipeline", &[]);
    let alone = talk.says(&["three stages", "stand idle"]);
    alone.shows(&["stage 1", "stage 2", "stage 3"]);
    talk.says(&["all three are busy", "just as fast"]).shows(&["ada", "bob", "cy"]);
    // A token for each trip through the stages, with or without company.
    for label in ["ada", "bob", "cy"] {
        assert_eq!(talk.request(label).tpot(), Some(1.5e9), "{label}");
    }
    // Their tokens come out of the last stage in turn, so no stage is idle.
    let turn = |label| (talk.request(label).end / (500 * MILLISECOND)) % 3;
    assert_eq!(["ada", "bob", "cy"].map(turn), [0, 1, 2]);
    talk.says(&["12 chunks take 7 s, not 18"]).shows(&["▸dee"]);
    assert_eq!((talk.request("dee").input_length / 16, talk.ttft_ms("dee")), (12, 7000));
    talk.ends();
}
