//! What can be told about a `workload` section without reading or generating its requests.

use std::fmt::Display;
use std::ops::RangeInclusive;

use super::*;
use crate::scenario::Invalid;

const MAX_RATE: f64 = 1e9;
const MAX_PREFIX_GROUPS: u32 = 1_000_000;
const MAX_CLASSES: usize = 256;
const MAX_TURNS: u32 = 100_000;

type Checked = Result<(), Invalid>;

/// A place in the scenario, as a dotted key.
struct Key(String);

impl Key {
    fn at(&self, name: impl Display) -> Self {
        Self(format!("{}.{name}", self.0))
    }

    fn require(&self, holds: bool, message: &str) -> Checked {
        if holds { Ok(()) } else { Err(Invalid::new(&self.0, message)) }
    }

    fn within<T: PartialOrd + Display>(
        &self,
        value: Option<T>,
        range: RangeInclusive<T>,
    ) -> Checked {
        match value.filter(|value| !range.contains(value)) {
            None => Ok(()),
            Some(value) => {
                let (low, high) = range.into_inner();
                Err(Invalid::new(&self.0, format!("must be from {low} to {high}, not {value}")))
            }
        }
    }
}

impl WorkloadSettings {
    /// Finds the first setting that cannot be used. Its key starts with `workload`.
    pub fn validate(&self) -> Checked {
        let key = Key("workload".into());
        key.at("speedup").within(self.speedup, 1e-6..=1e9)?;
        key.at("concurrency").within(self.concurrency, 1..=MAX_WORKLOAD_REQUESTS)?;
        key.at("block_size").within(self.block_size, 1..=MAX_REQUEST_TOKENS)?;
        let only_one = "give only one of trace, synthetic and requests";
        let has_rows = self.trace.is_some() || self.requests.is_some();
        key.at("requests").require(self.trace.is_none() || self.requests.is_none(), only_one)?;
        key.at("synthetic").require(self.synthetic.is_none() || !has_rows, only_one)?;
        let rows_only = "applies only to a trace or to requests";
        key.at("block_size").require(has_rows || self.block_size.is_none(), rows_only)?;
        key.at("session_prompts").require(has_rows || self.session_prompts.is_none(), rows_only)?;
        if let Some(trace) = &self.trace {
            let sizes = self.block_size.zip(trace.block_size);
            key.at("block_size").require(
                sizes.is_none_or(|(ours, theirs)| ours == theirs),
                "differs from trace.block_size; give only one",
            )?;
            let delta = trace.format == Some(TraceFormat::MooncakeDelta);
            key.at("session_prompts").require(
                !delta || self.session_prompts != Some(SessionPrompts::Full),
                "contradicts trace.format; give only one",
            )?;
            check_trace(trace, &key.at("trace"))?;
        }
        self.synthetic
            .iter()
            .try_for_each(|settings| check_synthetic(settings, &key.at("synthetic")))
    }
}

fn check_trace(trace: &TraceSettings, key: &Key) -> Checked {
    key.at("path").require(!trace.path.is_empty(), "names no file")?;
    key.at("block_size").within(trace.block_size, 1..=MAX_REQUEST_TOKENS)?;
    key.at("default_output_length").within(trace.default_output_length, 1..=MAX_REQUEST_TOKENS)?;
    key.at("limit").within(trace.limit, 1..=u32::MAX)?;
    if let Some(TimeWindow { start, end: Some(end) }) = trace.window {
        key.at("window.end").require(end > start.unwrap_or_default(), "must be after start")?;
    }
    let key = key.at("shared_prefix");
    trace.shared_prefix.map_or(Ok(()), |prefix| prefix.validate_rotating(&key.0))
}

impl SharedPrefix {
    /// For recorded requests, which take the groups in turn. `key` is where it was given.
    pub fn validate_rotating(&self, key: &str) -> Checked {
        let key = Key(key.into());
        key.at("skew").require(self.skew.is_none(), "applies only to synthetic traffic")?;
        check_prefix(self, &key)
    }
}

fn check_synthetic(settings: &SyntheticSettings, key: &Key) -> Checked {
    key.at("requests").within(settings.requests, 1..=MAX_WORKLOAD_REQUESTS)?;
    key.at("conversations").within(settings.conversations, 1..=MAX_WORKLOAD_REQUESTS)?;
    key.at("duration").require(settings.duration.is_none_or(|d| d.0 > 0), "must be above 0")?;
    key.at("rate").within(settings.rate, 1e-6..=MAX_RATE)?;
    key.at("smoothness").within(settings.smoothness, 0.01..=1000.0)?;
    key.at("smoothness").require(
        settings.smoothness.is_none() || settings.arrivals == Some(Arrivals::Gamma),
        "applies only with arrivals: gamma",
    )?;
    check_phases(&settings.phases, &key.at("phases"))?;
    let shared = SyntheticSettings { classes: Vec::new(), ..settings.clone() }.resolved_classes();
    shared.iter().try_for_each(|class| check_shape(class, key))?;
    check_classes(&settings.classes, &key.at("classes"))?;
    for (index, class) in settings.resolved_classes().iter().enumerate() {
        let key =
            if class.name.is_empty() { Key(key.0.clone()) } else { key.at("classes").at(index) };
        check_coherent(class, &key)?;
    }
    Ok(())
}

fn check_phases(phases: &[RatePhase], key: &Key) -> Checked {
    for (index, phase) in phases.iter().enumerate() {
        let key = key.at(index);
        key.at("duration").require(phase.duration.0 > 0, "must be above 0")?;
        key.at("rate").within(phase.rate, 0.0..=MAX_RATE)?;
        key.at("ramp_to").within(phase.ramp_to, 0.0..=MAX_RATE)?;
    }
    let is_lull =
        |phase: &RatePhase| phase.rate == Some(0.0) && phase.ramp_to.unwrap_or(0.0) == 0.0;
    key.require(phases.is_empty() || !phases.iter().all(is_lull), "needs a rate above 0")
}

fn check_classes(classes: &[TrafficClass], key: &Key) -> Checked {
    key.require(classes.len() <= MAX_CLASSES, &format!("has more than {MAX_CLASSES} classes"))?;
    for (index, class) in classes.iter().enumerate() {
        let key = key.at(index);
        key.at("name").require(!class.name.trim().is_empty(), "is blank")?;
        let is_new = classes[..index].iter().all(|earlier| earlier.name != class.name);
        key.at("name").require(is_new, "is the name of an earlier class too")?;
        key.at("share").within(class.share, 0.0..=1e9)?;
        check_shape(class, &key)?;
    }
    let has_share = classes.is_empty() || classes.iter().any(|class| class.share != Some(0.0));
    key.require(has_share, "needs a share above 0")
}

/// The keys that a class has in common with `synthetic` itself.
fn check_shape(class: &TrafficClass, key: &Key) -> Checked {
    let amounts = [
        ("input_tokens", class.input_tokens, 1..=MAX_REQUEST_TOKENS),
        ("output_tokens", class.output_tokens, 0..=MAX_REQUEST_TOKENS),
        ("followup_tokens", class.followup_tokens, 0..=MAX_REQUEST_TOKENS),
        ("turns", class.turns, 1..=MAX_TURNS),
        ("fan_out", class.fan_out, 0..=MAX_TURNS),
    ];
    for (name, amount, range) in amounts {
        match amount {
            Some(Quantity::Fixed(count)) => key.at(name).within(Some(count), range)?,
            Some(Quantity::Drawn(spread)) => {
                let range = f64::from(*range.start())..=f64::from(*range.end());
                check_spread(&spread, range, &key.at(name))?;
            }
            None => {}
        }
    }
    if let Some(Quantity::Drawn(spread)) = class.think_time.map(Pause::in_nanos) {
        check_spread(&spread, 0.0..=f64::MAX, &key.at("think_time"))?;
    }
    class.shared_prefix.iter().try_for_each(|prefix| check_prefix(prefix, &key.at("shared_prefix")))
}

fn check_coherent(class: &TrafficClass, key: &Key) -> Checked {
    let prefix = class.shared_prefix.and_then(|prefix| prefix.tokens);
    if let (Some(prefix), Some(Quantity::Fixed(input))) = (prefix, class.input_tokens) {
        let message = format!("is {input}, but includes the shared prefix of {prefix} tokens");
        key.at("input_tokens").require(prefix <= input, &message)?;
    }
    let fans_out = class.fan_out.is_some_and(|fan_out| fan_out != Quantity::Fixed(0));
    key.at("turns").require(
        !fans_out || class.turns != Some(Quantity::Fixed(1)),
        "must be at least 2, since fan_out happens between turns",
    )
}

fn check_spread(spread: &Spread<f64>, range: RangeInclusive<f64>, key: &Key) -> Checked {
    let Spread { mean, stddev, min, max, .. } = *spread;
    key.at("mean").within(mean, range.clone())?;
    key.at("stddev").within(stddev, 0.0..=*range.end())?;
    key.at("min").within(min, range.clone())?;
    key.at("max").within(max, range)?;
    key.at("max").require(min.zip(max).is_none_or(|(min, max)| min <= max), "is below min")?;
    match spread.distribution() {
        Distribution::Normal => {
            key.require(mean.is_some() && stddev.is_some(), "a normal spread needs mean and stddev")
        }
        Distribution::Lognormal => key.require(
            mean > Some(0.0) && stddev.is_some(),
            "a lognormal spread needs a mean above 0, and stddev",
        ),
        Distribution::Exponential => key.require(
            mean.is_some() && stddev.is_none(),
            "an exponential spread needs mean, and takes no stddev",
        ),
        Distribution::Uniform => key.require(
            min.and(max).is_some() && mean.or(stddev).is_none(),
            "a uniform spread needs min and max, and takes no mean or stddev",
        ),
    }
}

fn check_prefix(prefix: &SharedPrefix, key: &Key) -> Checked {
    key.at("groups").within(prefix.groups, 1..=MAX_PREFIX_GROUPS)?;
    key.at("tokens").within(prefix.tokens, 0..=MAX_REQUEST_TOKENS)?;
    key.at("ratio").within(prefix.ratio, 0.0..=1.0)?;
    key.at("skew").within(prefix.skew, 0.0..=10.0)?;
    key.require(prefix.tokens.is_some() != prefix.ratio.is_some(), "give one of tokens and ratio")
}
