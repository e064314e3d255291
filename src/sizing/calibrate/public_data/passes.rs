//! A benchmark's passes, boiled down to a few shapes with weights.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cases::{Case, Figures};
use crate::base::time::Nanos;
use crate::cluster::Simulation;
use crate::event::{Event, Needs, Observer};
use crate::report::Recorder;
use crate::timing::{Constants, Levels, PassShape, Roofline};

/// Each shape, with the requests that waited through such a pass: for a later token, and for
/// their first.
pub struct Passes(Vec<(PassShape, Figures)>);

struct Started(Vec<(Nanos, PassShape)>);

impl Observer for Started {
    fn observe(&mut self, _: Nanos, event: &Event<'_>) {
        if let Event::PassFormed { pass, .. } = event {
            self.0.push((pass.starts, pass.shape));
        }
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, ..Needs::default() }
    }
}

impl Passes {
    pub fn of(case: &Case) -> anyhow::Result<Self> {
        let setup = Arc::new(case.setup(&Levels::GUESS, 1.0)?);
        let mut simulation = Simulation::new(setup, Arc::clone(&case.workload));
        let mut observers = (Recorder::new(&simulation), Started(Vec::new()));
        simulation.run(&mut observers)?;

        let records = observers.0.records();
        let mut times: [Vec<Nanos>; 3] = [
            records.iter().map(|it| it.arrival).collect(),
            records.iter().map(|it| it.arrival + it.to_first_token).collect(),
            records.iter().map(|it| it.end).collect(),
        ];
        times.iter_mut().for_each(|times| times.sort_unstable());
        let mut bins: BTreeMap<[i64; 3], (Vec<PassShape>, Figures)> = BTreeMap::new();
        for (at, shape) in observers.1.0 {
            let [arrived, answered, ended] =
                times.each_ref().map(|times| times.partition_point(|&time| time <= at) as f64);
            let sizes = [shape.prefill_tokens, shape.decode_requests.into(), shape.peer_tokens];
            let half_octaves = sizes.map(|size| (2.0 * libm::log2(1.0 + size as f64)) as i64);
            let (shapes, weights) = bins.entry(half_octaves).or_default();
            shapes.push(shape);
            *weights = [weights[0] + answered - ended, weights[1] + arrived - answered];
        }
        Ok(Self(bins.into_values().map(|(shapes, weights)| (mean(&shapes), weights)).collect()))
    }

    /// The logarithms of all the time that requests waited, as [`Figures`].
    pub fn log_times(&self, case: &Case, levels: &Levels) -> Figures {
        let roofline =
            Roofline::new(&case.deployment, &Constants::at(levels, &case.deployment), 1.0);
        let add = |sums: Figures, (shape, weights): &(PassShape, Figures)| {
            let time = roofline.pass(shape) as f64;
            [0, 1].map(|at| sums[at] + weights[at] * time)
        };
        self.0.iter().fold([1.0; 2], add).map(libm::log)
    }
}

fn mean(shapes: &[PassShape]) -> PassShape {
    let count = shapes.len() as u64;
    let of =
        |field: fn(&PassShape) -> u64| (shapes.iter().map(field).sum::<u64>() + count / 2) / count;
    PassShape {
        prefill_requests: of(|it| it.prefill_requests.into()) as u32,
        prefill_tokens: of(|it| it.prefill_tokens),
        prefill_context: of(|it| it.prefill_context),
        prefill_attention: of(|it| it.prefill_attention),
        decode_requests: of(|it| it.decode_requests.into()) as u32,
        decode_context: of(|it| it.decode_context),
        peer_tokens: of(|it| it.peer_tokens),
        ..PassShape::default()
    }
}
