//! The interner and the shortening of paths, against prefixes compared id by id.

use proptest::prelude::*;

use super::*;

fn segments(interner: &mut Interner, chain: &[u64], block_size: u32, length: u32) -> Vec<Segment> {
    let mut segments = Vec::new();
    interner.intern(chain, block_size, length, &mut segments);
    segments
}

fn shortened(prompts: &[(Vec<u64>, u32)], block_size: u32) -> Vec<RequestSpec> {
    let (mut interner, mut requests) = (Interner::default(), Sharing::with_capacity(0));
    for (chain, length) in prompts {
        requests.push(*length, 1, &segments(&mut interner, chain, block_size, *length));
    }
    requests.finish()
}

proptest! {
    #[test]
    fn paths_have_in_common_just_what_their_ids_do(
        prompts in prop::collection::vec((prop::collection::vec(0..3_u64, 0..7), 1..24_u32), 1..12),
        block_size in 1..5_u32,
    ) {
        let requests = shortened(&prompts, block_size);
        for (a, (ours, our_length)) in prompts.iter().enumerate() {
            let mut most = 0;
            for (b, (theirs, their_length)) in prompts.iter().enumerate().filter(|&(b, _)| b != a) {
                let ids = ours.iter().zip(theirs).take_while(|(x, y)| x == y).count() as u32;
                let common = (ids * block_size).min(*our_length).min(*their_length);
                prop_assert_eq!(requests[a].path.common_tokens(&requests[b].path), common);
                for position in 0..30 {
                    let is_same = requests[a].path.strand_at(position) == requests[b].path.strand_at(position);
                    prop_assert_eq!(is_same, position < common);
                }
                most = most.max(common);
            }
            prop_assert!(requests[a].path.strand_at(most).is_private());
        }
    }
}

#[test]
fn a_conversation_ends_up_on_one_strand() {
    let turns =
        [(vec![1, 2], 7), (vec![1, 3, 4], 10), (vec![1, 3, 5, 6], 15), (vec![1, 3, 5, 7, 8], 20)];
    let shared = |request: &RequestSpec| request.path.segments().split_last().unwrap().1.to_vec();
    let on_first = |end| vec![Segment { strand: Strand::shared(0), end }];
    let paths: Vec<_> = shortened(&turns, 4).iter().map(shared).collect();
    assert_eq!(paths, [on_first(4), on_first(8), on_first(12), on_first(12)]);
}
