//! Generated traffic: conversations of one or more turns, drawn from classes.

mod arrivals;
mod draw;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::arrivals::StartTimes;
use super::{
    ClassId, Dependency, Interner, RequestId, Segment, Sharing, Strand, Trigger, Turn, Workload,
};
use crate::base::random::{self, Stream};
use crate::base::text::count;
use crate::base::time::Nanos;
use crate::scenario::{
    Amount, Invalid, MAX_REQUEST_TOKENS, MAX_WORKLOAD_REQUESTS, Quantity, SyntheticSettings,
    TrafficClass,
};

const DEFAULT_REQUESTS: u32 = 1000;
const DEFAULT_INPUT: Amount = Quantity::Fixed(512);
const DEFAULT_OUTPUT: Amount = Quantity::Fixed(128);

/// The traffic that `settings`, which are valid, describe.
pub fn generate(settings: &SyntheticSettings, seed: u64) -> Result<Workload, Invalid> {
    let times = StartTimes::new(settings, seed);
    let (most_requests, end) = stopping_point(settings);
    let classes = settings.resolved_classes();
    let starts = times.expected_until(end).min(settings.conversations.map_or(f64::MAX, f64::from));
    if most_requests.is_none() && starts * typical_requests(&classes) > MAX_WORKLOAD_REQUESTS.into()
    {
        return Err(too_many());
    }
    let shares = draw::Weighted::new(classes.iter().map(|class| class.share.unwrap_or(1.0)));
    let mut class_stream = random::stream(seed, "classes", 0);
    let mut generator = Generator::new(seed, most_requests);
    let mut origin = None;
    let conversations = 0..settings.conversations.unwrap_or(u32::MAX);
    for (number, time) in conversations.zip(times.take_while(|&time| time < end)) {
        if generator.is_full() {
            break;
        }
        let index = shares.pick(&mut class_stream);
        generator.add_conversation(Conversation {
            number,
            start: time.saturating_sub(*origin.get_or_insert(time)),
            class: &classes[index],
            class_id: (!settings.classes.is_empty()).then_some(index as ClassId),
            session: None,
            opening: None,
            strand: None,
        })?;
    }
    if origin.is_none() {
        return Err(Invalid::new("workload.synthetic.duration", "ends before the first arrival"));
    }
    Ok(Workload {
        requests: generator.requests.finish(),
        dependencies: generator.dependencies,
        classes: settings.classes.iter().map(|class| class.name.clone()).collect(),
    })
}

/// The count of requests, and the time, at which the traffic ends.
fn stopping_point(settings: &SyntheticSettings) -> (Option<u32>, Nanos) {
    match (settings.requests.or(settings.conversations), settings.duration) {
        (_, Some(duration)) => (settings.requests, duration.0),
        (Some(_), None) => (settings.requests, Nanos::MAX),
        (None, None) if settings.phases.is_empty() => (Some(DEFAULT_REQUESTS), Nanos::MAX),
        (None, None) => {
            (None, settings.phases.iter().map(|p| p.duration.0).fold(0, Nanos::saturating_add))
        }
    }
}

fn turns(class: &TrafficClass) -> Amount {
    let fans_out = class.fan_out.is_some_and(|fan_out| fan_out != Quantity::Fixed(0));
    class.turns.unwrap_or(Quantity::Fixed(if fans_out { 2 } else { 1 }))
}

/// About how many requests a conversation has, so that too many are refused before they are made.
fn typical_requests(classes: &[TrafficClass]) -> f64 {
    let share = |class: &TrafficClass| class.share.unwrap_or(1.0);
    let weighted = |class: &TrafficClass| {
        let turns = draw::typical(turns(class));
        share(class) * (turns + (turns - 1.0) * class.fan_out.map_or(0.0, draw::typical))
    };
    classes.iter().map(weighted).sum::<f64>() / classes.iter().map(share).sum::<f64>()
}

fn too_many() -> Invalid {
    let message = format!("makes more than {} requests, the limit", count(MAX_WORKLOAD_REQUESTS));
    Invalid::new("workload.synthetic", message)
}

struct Conversation<'a> {
    number: u32,
    start: Nanos,
    class: &'a TrafficClass,
    class_id: Option<ClassId>,
    /// Its name, if it has several turns.
    session: Option<Arc<str>>,
    /// The prefix of its group.
    opening: Option<Segment>,
    /// All its turns lie on this, if it has several.
    strand: Option<Strand>,
}

struct Generator {
    requests: Sharing,
    dependencies: Vec<Dependency>,
    most_requests: Option<u32>,
    strands: Interner,
    prefixes: FxHashMap<(Option<ClassId>, u32), Strand>,
    inputs: Stream,
    outputs: Stream,
    groups: Stream,
    shapes: Stream,
    pauses: Stream,
}

impl Generator {
    fn new(seed: u64, most_requests: Option<u32>) -> Self {
        let stream = |purpose| random::stream(seed, purpose, 0);
        Self {
            requests: Sharing::with_capacity(0),
            dependencies: Vec::new(),
            most_requests,
            strands: Interner::default(),
            prefixes: FxHashMap::default(),
            inputs: stream("input lengths"),
            outputs: stream("output lengths"),
            groups: stream("prefix groups"),
            shapes: stream("conversation shapes"),
            pauses: stream("think times"),
        }
    }

    fn is_full(&self) -> bool {
        self.most_requests == Some(self.requests.next_id().0)
    }

    fn add_conversation(&mut self, mut conversation: Conversation<'_>) -> Result<(), Invalid> {
        let class = conversation.class;
        let turns = draw::count(turns(class), 1, &mut self.shapes);
        let input = class.input_tokens.unwrap_or(DEFAULT_INPUT);
        let followup = class.followup_tokens.unwrap_or(input);
        let mut prompt = draw::count(input, 1, &mut self.inputs);
        conversation.opening = self.pick_prefix(&conversation, prompt);
        if turns > 1 {
            conversation.session = Some(format!("s{}", conversation.number).into());
            conversation.strand = Some(self.strands.fresh_strand());
        }
        let mut awaited = Vec::new();
        for turn in 0..turns {
            let Some((id, output)) = self.add_request(&conversation, turn, prompt, None)? else {
                break;
            };
            let pause = class.think_time.filter(|_| turn > 0);
            let delay = pause.map_or(0, |pause| draw::wait(pause, &mut self.pauses));
            self.wait(id, &awaited, delay);
            if turn + 1 == turns {
                break;
            }
            let history = prompt + output;
            prompt = history;
            awaited.clear();
            for _ in 0..class.fan_out.map_or(0, |fan_out| draw::count(fan_out, 0, &mut self.shapes))
            {
                let task = history + draw::count(followup, 1, &mut self.inputs);
                let added = self.add_request(&conversation, turn, task, Some(history))?;
                let Some((branch, output)) = added else { break };
                self.wait(branch, &[id], 0);
                awaited.push(branch);
                prompt = prompt.saturating_add(output);
            }
            if awaited.is_empty() {
                awaited.push(id);
            }
            prompt = prompt.saturating_add(draw::count(followup, 1, &mut self.inputs));
        }
        Ok(())
    }

    fn pick_prefix(&mut self, conversation: &Conversation<'_>, prompt: u32) -> Option<Segment> {
        let prefix = conversation.class.shared_prefix?;
        let skew = prefix.skew.unwrap_or(0.0);
        let group = draw::group(prefix.groups.unwrap_or(1), skew, &mut self.groups);
        let known = self.prefixes.entry((conversation.class_id, group));
        let strand = *known.or_insert_with(|| self.strands.fresh_strand());
        Some(Segment { strand, end: prefix.length(prompt) }).filter(|segment| segment.end > 0)
    }

    /// Gives its id and output length, or nothing once there are enough requests. A branch leaves
    /// the conversation's strand at `leaves_at`.
    fn add_request(
        &mut self,
        conversation: &Conversation<'_>,
        turn: u32,
        prompt: u32,
        leaves_at: Option<u32>,
    ) -> Result<Option<(RequestId, u32)>, Invalid> {
        let id = self.requests.next_id();
        if self.is_full() {
            return Ok(None);
        } else if id.0 == MAX_WORKLOAD_REQUESTS {
            return Err(too_many());
        } else if prompt > MAX_REQUEST_TOKENS {
            let message = format!(
                "a conversation outgrows the limit of {} tokens; give it fewer turns",
                count(MAX_REQUEST_TOKENS)
            );
            return Err(Invalid::new("workload.synthetic", message));
        }
        let class = conversation.class;
        let output =
            draw::count(class.output_tokens.unwrap_or(DEFAULT_OUTPUT), 1, &mut self.outputs);
        let end = leaves_at.unwrap_or(prompt + output);
        let opening_end = conversation.opening.map_or(0, |opening| opening.end);
        let own =
            conversation.strand.filter(|_| end > opening_end).map(|strand| Segment { strand, end });
        let segments: smallvec::SmallVec<[Segment; 2]> =
            conversation.opening.into_iter().chain(own).collect();
        let request = self.requests.push(prompt, output, &segments);
        request.arrival = conversation.start;
        request.class = conversation.class_id;
        request.priority = class.priority.unwrap_or(0);
        request.strict_priority = class.strict_priority.unwrap_or(0);
        request.turn =
            conversation.session.clone().map(|session| Arc::new(Turn { session, index: turn }));
        Ok(Some((id, output)))
    }

    fn wait(&mut self, request: RequestId, awaited: &[RequestId], delay: Nanos) {
        let on_end = |&on| Dependency { request, on, trigger: Trigger::End, delay };
        self.dependencies.extend(awaited.iter().map(on_end));
    }
}
