//! A grid of runs, on many threads. The result depends neither on their number nor on their order.

mod chart;
mod corrections;
mod formats;
mod grid;
pub mod journal;
mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};

use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

pub use self::chart::Chart;
pub use self::grid::{Axis, Grid, Shard};
use self::journal::{Entry, Header};
#[cfg(test)]
pub use self::summary::tests::summary_of;
pub use self::summary::{Estimate, Point, Summary};
use super::{open_whole, traffic_key};
use crate::cluster::Setup;
use crate::input::{InputError, Loaded, Settings, rewrite_paths};
use crate::report::{Finished, too_late};
use crate::scenario::Scenario;

pub struct Sweep {
    pub grid: Grid,
    /// Before any key is varied.
    pub base: Settings,
    /// An error is a combination that cannot run, such as a model on too few GPUs.
    points: Vec<Result<Settings, InputError>>,
}

/// Loaded by the first run that needs it, and freed after the last.
type SharedTraffic = Arc<OnceLock<Result<Loaded, InputError>>>;

impl Sweep {
    /// Checks every point.
    pub fn open(source: &Path, overrides: &[String], grid: Grid) -> Result<Self, InputError> {
        grid.validate().map_err(InputError::new)?;
        let tries = (0..grid.points()).map(|point| grid.overrides(point));
        let base = open_whole(source, overrides, tries)?;
        let settle = |point| {
            let settings = base.with(&grid.overrides(point))?;
            settings.require_workload()?;
            Ok(settings)
        };
        let points: Vec<Result<_, InputError>> = (0..grid.points()).map(settle).collect();
        grid.check_values(&points)?;
        Ok(Self { grid, base, points })
    }

    pub fn input_files(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.points.iter().flatten().flat_map(Settings::input_files);
        files.collect::<BTreeSet<_>>().into_iter()
    }

    pub fn settings(&self, point: usize) -> Result<&Settings, InputError> {
        self.points[point].as_ref().map_err(Clone::clone)
    }

    /// Identifies the sweep by content, so that machines may keep its files in different places.
    pub fn header(&self) -> Result<Header, InputError> {
        let mut hash = Xxh3::new();
        // The first release put its number here. A change of results is now one of `corrections`.
        hash.update(b"0.1.0");
        let mut paths = Vec::new();
        for point in &self.points {
            let mut scenario = point.as_ref().ok().map(|settings| settings.scenario.clone());
            if let Some(scenario) = &mut scenario {
                rewrite_paths(scenario, |_, path| {
                    if !paths.iter().any(|known| known == path) {
                        paths.push(path.to_owned());
                    }
                    PathBuf::new()
                });
            }
            hash.update(&serde_json::to_vec(&scenario).map_err(InputError::new)?);
        }
        for path in paths {
            hash_file(&path, &mut hash)
                .map_err(|why| InputError::new(format!("{}: {why}", path.display())))?;
        }
        let corrections =
            corrections::bearing_on(self.points.iter().flatten().map(|it| &*it.setup));
        Ok(Header {
            sweep: format!("{:032x}", hash.digest128()),
            grid: self.grid.clone(),
            corrections,
        })
    }

    /// Does these runs, and hands each to `done` as it ends, with the warnings of its scenario.
    pub fn run(
        &self,
        runs: &[usize],
        threads: usize,
        mut done: impl FnMut(Entry, Vec<String>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let queue = Mutex::new(self.by_traffic(runs).into_iter());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for sender in std::iter::repeat_n(sender, threads.min(runs.len())) {
                scope.spawn(move || {
                    while let Some((run, traffic)) = next()
                        && sender.send(self.run_one(run, &traffic)).is_ok()
                    {}
                });
            }
            receiver.into_iter().try_for_each(|ended| {
                let (run, warnings) = ended?;
                done(run, warnings)
            })
        })
    }

    /// Runs with the same traffic share it and come together, so that few workloads are in memory.
    fn by_traffic(&self, runs: &[usize]) -> Vec<(usize, SharedTraffic)> {
        let mut groups: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for &run in runs {
            let traffic = self.scenario(run).map(|scenario| traffic_key(&scenario));
            groups.entry(traffic.unwrap_or_default()).or_default().push(run);
        }
        let share = |runs: Vec<usize>| runs.into_iter().zip(std::iter::repeat(Arc::default()));
        groups.into_values().flat_map(share).collect()
    }

    fn scenario(&self, run: usize) -> Result<Scenario, InputError> {
        let mut scenario = self.settings(run / self.grid.seeds)?.scenario.clone();
        scenario.seed = scenario.seed.wrapping_add((run % self.grid.seeds) as u64);
        Ok(scenario)
    }

    fn run_one(
        &self,
        run: usize,
        traffic: &SharedTraffic,
    ) -> Result<(Entry, Vec<String>), InputError> {
        let failed =
            |why: String| (Entry { run, error: Some(why), ..Entry::default() }, Vec::new());
        let mut settings = match self.settings(run / self.grid.seeds) {
            Ok(settings) => settings.clone(),
            Err(error) => return Ok(failed(error.to_string())),
        };
        settings.scenario = self.scenario(run)?;
        let loaded =
            traffic.get_or_init(|| settings.load(&mut |_| ())).as_ref().map_err(Clone::clone)?;
        let setup = Setup::new(&settings.scenario).map_err(|invalid| settings.locate(&invalid))?;
        let finished = match Finished::run(setup, &loaded.workload) {
            Ok(finished) => finished,
            Err(stall) => return Ok(failed(stall.to_string())),
        };
        let mut metrics = finished.report.to_json();
        if let Ok(Value::Object(cost)) = serde_json::to_value(finished.cost()) {
            metrics.extend(cost);
        }
        metrics.retain(|_, value| value.is_number() || value.is_null());
        let (slo_met, extrapolated) =
            (finished.report.meets_objective(), finished.report.tally.extrapolated);
        let late = too_late(&settings.scenario, finished.recorder.records());
        let shortened = (finished.report.overall.shortened > 0)
            .then(|| "some outputs were cut short; see shortened_requests".to_owned());
        let warnings =
            [&loaded.warnings[..], &settings.warnings, &late, shortened.as_slice()].concat();
        Ok((Entry { run, metrics, slo_met, error: None, extrapolated }, warnings))
    }
}

fn hash_file(path: &Path, hash: &mut Xxh3) -> io::Result<()> {
    if path == Path::new("-") || !path.metadata()?.is_file() {
        return Err(io::Error::other("to resume or shard a sweep, save this to a file"));
    }
    let mut reader = BufReader::with_capacity(1 << 20, File::open(path)?);
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hash.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
    Ok(())
}
