//! A change to a deployment, and how to write it for any shape of cluster.

use crate::cluster::{Group, Setup};
use crate::report::Cause;
use crate::scenario::{EngineSettings, GroupSettings, given};

#[derive(Clone, Debug, Default)]
pub struct Change {
    /// An imperative, like `store the KV cache in fp8`.
    pub title: String,
    /// As arguments of `--set`.
    pub set: Vec<String>,
    /// Those that it relieves: one for each lever.
    pub causes: Vec<Cause>,
    /// It takes hardware other than GPUs, such as a faster link.
    pub needs_hardware: bool,
    /// What it costs that no simulation shows.
    pub caveats: Vec<&'static str>,
    /// The GPUs that it takes out of service.
    pub idle_gpus: u64,
}

impl Change {
    pub fn new(title: impl Into<String>, set: Vec<String>) -> Self {
        Self { title: title.into(), set, ..Self::default() }
    }

    pub fn on_hardware(self) -> Self {
        Self { needs_hardware: true, ..self }
    }

    pub fn with_caveat(self, caveat: &'static str) -> Self {
        Self { caveats: vec![caveat], ..self }
    }

    /// This, and then `next`, which was written for the scenario that this leaves.
    pub fn and(&self, next: &Self) -> Self {
        let key = |setting: &str| setting.split('=').next().map(str::to_owned);
        let kept = self.set.iter().filter(|old| next.set.iter().all(|new| key(new) != key(old)));
        let titles = [&self.title, &next.title].into_iter().filter(|title| !title.is_empty());
        Self {
            title: titles.cloned().collect::<Vec<_>>().join(", and "),
            set: kept.chain(&next.set).cloned().collect(),
            causes: [&self.causes[..], &next.causes].concat(),
            needs_hardware: self.needs_hardware || next.needs_hardware,
            caveats: [&self.caveats[..], &next.caveats].concat(),
            idle_gpus: self.idle_gpus + next.idle_gpus,
        }
    }
}

/// Writes each key where it takes effect: at the top level, or in a group or event that has its own.
pub struct Writer<'a> {
    pub setup: &'a Setup,
    /// The key and the section of each group.
    pub parts: Vec<(String, GroupSettings)>,
}

impl<'a> Writer<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self { setup, parts: setup.scenario.cluster.parts() }
    }

    /// A group's engine at the start, and after each event that edits it.
    pub fn engines(&self, group: &Group) -> Vec<EngineSettings> {
        let events = self.setup.scenario.events.iter();
        let own = events.filter(|event| event.group.as_ref().is_none_or(|it| *it == group.name));
        let edited = own.filter_map(|event| Some(event.engine.as_ref()?.or(&group.engine)));
        edited.chain([group.engine.clone()]).collect()
    }

    /// Sets an engine's key in each group for which there is a `value`.
    pub fn engine<T: ToString>(
        &self,
        key: &str,
        value: impl Fn(&Group) -> Option<T>,
    ) -> Vec<String> {
        let values: Vec<_> =
            self.setup.groups.iter().map(|group| Some(value(group)?.to_string())).collect();
        let has = |engine: &EngineSettings| given(engine).iter().any(|given| given == key);
        let is_shared = values.iter().all(|value| *value == values[0])
            && self.parts.iter().all(|(_, part)| !has(&part.engine));
        let sections = self.parts.iter().map(|(section, _)| format!("{section}."));
        let mut places: Vec<_> = match is_shared {
            true => vec![(String::new(), &values[0])],
            false => sections.zip(&values).collect(),
        };
        let first = values.iter().find(|value| value.is_some()).unwrap_or(&None);
        let events = self.setup.scenario.events.iter().enumerate();
        let edits = events.filter(|(_, event)| event.engine.as_ref().is_some_and(has));
        places.extend(edits.map(|(index, _)| (format!("events.{index}."), first)));
        let write = |(at, value): (String, &Option<String>)| {
            Some(format!("{at}engine.{key}={}", value.as_ref()?))
        };
        places.into_iter().filter_map(write).collect()
    }

    /// Sets a key of the timing in every group.
    pub fn timing<T: ToString>(&self, key: &str, value: impl Fn(&Group) -> T) -> Vec<String> {
        let write = |((section, part), group): (&(String, GroupSettings), &Group)| {
            let at = if part.timing.is_some() { format!("{section}.") } else { String::new() };
            format!("{at}timing.{key}={}", value(group).to_string())
        };
        let mut set: Vec<_> = self.parts.iter().zip(&self.setup.groups).map(write).collect();
        set.dedup();
        set
    }

    /// Sets a key of the router, and wherever else it is given.
    pub fn router(&self, key: &str, value: &str) -> Vec<String> {
        let scenario = &self.setup.scenario;
        let pools = self.parts.iter().map(|(section, part)| (format!("{section}."), &part.router));
        let events = scenario.events.iter().enumerate();
        let edits = events.map(|(index, event)| (format!("events.{index}."), &event.router));
        let own = pools.chain(edits).filter(|(_, router)| given(router).iter().any(|it| it == key));
        let places = [String::new()].into_iter().chain(own.map(|(at, _)| at));
        places.map(|at| format!("{at}router.{key}={value}")).collect()
    }

    /// As the scenario counts them, which is not by rank.
    pub fn workers(&self, group: usize) -> u32 {
        self.parts[group].1.workers.unwrap_or(1)
    }

    /// Gives a group so many workers, and as many more wherever an autoscaler or event sizes it.
    pub fn resize(&self, group: usize, workers: u32) -> Vec<String> {
        let ((section, part), groups) = (&self.parts[group], &self.setup.groups);
        let added = workers.saturating_sub(self.workers(group));
        let mut set = vec![format!("{section}.workers={workers}")];
        if let Some(scaler) = &part.autoscaler {
            set.push(format!("{section}.autoscaler.min={workers}"));
            set.extend(
                (scaler.max < workers).then(|| format!("{section}.autoscaler.max={workers}")),
            );
        }
        let usual =
            if self.setup.scenario.cluster.decode.is_some() { &groups[1] } else { &groups[0] };
        for (index, event) in self.setup.scenario.events.iter().enumerate() {
            let is_own = *event.group.as_ref().unwrap_or(&usual.name) == groups[group].name;
            let size = event.scale_to.filter(|_| is_own && added > 0);
            set.extend(size.map(|size| format!("events.{index}.scale_to={}", size + added)));
        }
        set
    }
}
