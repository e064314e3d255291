//! The second half of loading: the workload.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc;

use super::shards;
use super::source::{self, Pipe};
use crate::base::text::{count, nearest};
use crate::cluster::Setup;
use crate::scenario::{Invalid, Scenario};
use crate::trace::{self, Built, WorkloadError};
use crate::workload::Workload;

/// Progress is told in this many steps.
const STEPS: u64 = 50;

/// `pipe` stands in for the trace of that name. `progress` hears the share read, from 0 to 1.
pub fn build(
    scenario: &Scenario,
    pipe: Option<&Pipe>,
    progress: &mut dyn FnMut(f64),
) -> Result<Built, WorkloadError> {
    let mut workload = Cow::Borrowed(&scenario.workload);
    let mut left_out = Vec::new();
    if let Some(mut trace) = scenario.workload.trace.clone() {
        left_out = shards::expand(&mut trace)?;
        workload.to_mut().trace = Some(trace);
    }
    let paths = workload.trace.iter().flat_map(|trace| trace.paths());
    let total: u64 =
        paths.filter_map(|path| std::fs::metadata(path).ok()).map(|file| file.len()).sum();
    let step = if total == 0 { u64::MAX } else { total.div_ceil(STEPS) };
    let (sender, receiver) = mpsc::channel();
    let mut open = move |path: &str| -> io::Result<Box<dyn Read>> {
        let reader = match pipe.filter(|pipe| pipe.name == Path::new(path)) {
            Some(pipe) => pipe.take()?,
            None => source::open(Path::new(path))?,
        };
        Ok(Box::new(Metered { reader, untold: 0, step, sender: sender.clone() }))
    };
    // A reader cannot borrow `progress`, so this thread listens while another reads.
    let built = std::thread::scope(|scope| {
        let builder = scope.spawn(move || trace::build(&workload, scenario.seed, &mut open));
        let mut read = 0;
        for bytes in receiver {
            read += bytes;
            progress((read as f64 / total as f64).min(1.0));
        }
        builder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    Ok(Built { warnings: [left_out, built.warnings].concat(), ..built })
}

/// Tells how many bytes it has read, each time that they come to `step`.
struct Metered {
    reader: source::Reader,
    untold: u64,
    step: u64,
    sender: mpsc::Sender<u64>,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.untold += length as u64;
        if self.untold >= self.step {
            self.sender.send(std::mem::take(&mut self.untold)).map_err(io::Error::other)?;
        }
        Ok(length)
    }
}

/// Rows that name their workers make any router look like any other.
pub fn pinned_rows(workload: &Workload) -> Option<String> {
    let pinned = workload.requests.iter().filter(|request| request.worker.is_some()).count();
    (pinned > 0).then(|| {
        format!(
            "{} of {} rows name their worker, so they bypass the router; to route them, add \
             --set 'workload.trace.columns.worker=\"\"'",
            count(pinned as u64),
            count(workload.requests.len() as u64)
        )
    })
}

pub fn unused_drafts(setup: &Setup, workload: &Workload) -> Option<String> {
    let mut courses = workload.requests.iter().filter_map(|request| request.course.as_ref());
    let may_speculate = setup.groups.iter().any(|group| group.config.draft_tokens() > 0)
        || setup.scenario.events.iter().any(|event| event.engine.is_some());
    (!may_speculate && courses.any(|course| !course.accepted.is_empty()))
        .then(|| "`accepted` has no effect without `engine.num_speculative_tokens`".into())
}

/// Classes that the scenario speaks of, and the workload does not have.
pub fn unknown_classes(scenario: &Scenario, workload: &Workload) -> Vec<Invalid> {
    let bounded = scenario.slo.iter().flat_map(|slo| slo.classes.keys());
    let bounded = bounded.map(|name| (format!("slo.classes.{name}"), name));
    let queued = scenario.router.queue_classes.iter().flatten().enumerate();
    let queued =
        queued.map(|(index, class)| (format!("router.queue_classes.{index}.name"), &class.name));
    let classes = bounded.chain(queued).filter(|(_, name)| !workload.classes.contains(name));
    classes
        .map(|(key, name)| {
            let likely = nearest(name, workload.classes.iter().map(String::as_str));
            let advice =
                likely.map(|likely| format!("; did you mean `{likely}`?")).unwrap_or_default();
            Invalid::new(key, format!("has no effect: no request is of this class{advice}"))
        })
        .collect()
}
