//! Block tables.

use super::{BUSY, POOLS, SGLANG, TIERS, at, with};
use crate::live::blocks::BlockTables;
use crate::tui::Rehearsal;

const WINDOW: &[&str] = &[
    "engine.kv_cache_groups=[{kind: sliding_window, window: 65}, {kind: full}]",
    "engine.max_model_len=768",
];
const MAMBA: &[&str] = &[
    "engine.kv_cache_groups=[{kind: mamba}, {kind: full}]",
    "engine.async_scheduling=true",
    "engine.max_model_len=768",
];

fn tables(screen: &Rehearsal) -> BlockTables {
    screen.side().blocks.clone().unwrap()
}

#[test]
fn before_a_preemption_one_can_see_it_coming() {
    let mut screen = at("tiny", 0.03);
    screen.resize(200, 50).press("2j").shows("8 blocks of 4 tokens: 8 in use, 0 cached, 0 free");
    screen.shows("ada → 0 1 2 6").shows("bob → 3 4 7").shows("cy → 0 1 5 (last is full)");
    screen.shows("ada cy").shows("■···").shows("nothing is cached");
    screen.press(".").shows("7 in use, 1 cached, 0 free").shows("evicted next: 5").lacks("cy →");
    screen.resize(80, 24).shows("ada → 0 1 2 6");
}

#[test]
fn a_block_keeps_its_place_forwards_and_backwards() {
    let small = [
        "workload.speedup=2",
        "engine.block_size=64",
        "engine.num_gpu_blocks=36",
        "workload.synthetic.output_tokens={min: 5, max: 200}",
    ];
    for shape in [&[][..], SGLANG, POOLS, TIERS, WINDOW, MAMBA, &[SGLANG, WINDOW].concat()] {
        let mut screen = with(BUSY, &[shape, &small].concat(), 0.7);
        screen.press("2.");
        let forwards: Vec<_> = (0..40).map(|_| tables(screen.press("."))).collect();
        for pair in forwards.windows(2) {
            for (before, after) in pair[0].slots.iter().zip(&pair[1].slots) {
                // Only a block that somebody goes on holding is sure to be there.
                let Some(before) = before.as_ref().map(|slot| &slot.block) else { continue };
                let mut later = pair[1].slots.iter().flatten().map(|slot| &slot.block);
                if later.any(|it| {
                    it.name == before.name && it.holders == before.holders && !it.holders.is_empty()
                }) {
                    assert_eq!(after.as_ref().map(|slot| slot.block.name), Some(before.name));
                }
            }
        }
        let kv = screen.side().workers[0].kv;
        let last = &forwards[39];
        let cached =
            last.slots.iter().flatten().filter(|slot| slot.block.holders.is_empty()).count();
        assert_eq!(cached as u64, kv.cached, "{shape:?}");
        assert_eq!(
            (last.slots.iter().flatten().count() + last.offloading) as u64,
            kv.active + kv.cached
        );
        for expected in forwards[36..39].iter().rev() {
            assert_eq!(&tables(screen.press(",")), expected, "{shape:?}");
        }
    }
}

#[test]
fn the_block_named_as_next_is_the_one_that_goes() {
    let mut screen = at("tiny", 0.06);
    screen.press("2").shows("evicted next: 5").press(".").shows("ada → 0 1 2 6 5");
}

#[test]
fn a_large_pool_keeps_the_map_and_its_legend_adds_up() {
    let mut screen = with("tiny", &["engine.num_gpu_blocks=200"], 0.03);
    screen.resize(200, 50).press("2j").lacks("ada →");
    screen.shows("◆ 2 ada's own  ◇ 2 it shares  ■ 4 active  · 192 free");
}
