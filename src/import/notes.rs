//! What an import must tell besides the scenario.
//!
//! No note quotes a source. It names files, flags and keys, and the values of modelled settings.

/// In the order that they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Unused,
    Disagreement,
    Unmodelled,
    Assumed,
    Remark,
}

impl Topic {
    pub const ALL: [Self; 5] =
        [Self::Unused, Self::Disagreement, Self::Unmodelled, Self::Assumed, Self::Remark];

    pub fn title(self) -> &'static str {
        match self {
            Self::Unused => "Not used",
            Self::Disagreement => "Sources disagree",
            Self::Unmodelled => "Not modelled",
            Self::Assumed => "Assumed",
            Self::Remark => "Also",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub topic: Topic,
    pub text: String,
    /// The `KEY=VALUE` that settles an assumption.
    pub setting: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Notes(pub Vec<Note>);

/// More of one topic would not be read.
const MOST_OF_A_TOPIC: usize = 50;

impl Notes {
    pub fn add(&mut self, topic: Topic, text: impl Into<String>) {
        self.push(Note { topic, text: text.into(), setting: None });
    }

    pub fn unused(&mut self, source: &str, why: impl std::fmt::Display) {
        self.add(Topic::Unused, format!("{source}: {why}"));
    }

    pub fn assume(&mut self, text: impl Into<String>, setting: impl Into<String>) {
        self.push(Note { topic: Topic::Assumed, text: text.into(), setting: Some(setting.into()) });
    }

    fn push(&mut self, note: Note) {
        if !self.0.contains(&note) && self.about(note.topic).count() < MOST_OF_A_TOPIC {
            self.0.push(note);
        }
    }

    pub fn about(&self, topic: Topic) -> impl Iterator<Item = &Note> {
        self.0.iter().filter(move |note| note.topic == topic)
    }

    /// Drops the assumptions about these keys.
    pub fn settle(&mut self, is_settled: impl Fn(&str) -> bool) {
        let is_open = |setting: &String| !is_settled(setting.split('=').next().unwrap_or_default());
        self.0.retain(|note| note.setting.as_ref().is_none_or(is_open));
    }
}
