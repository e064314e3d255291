//! A simulation of the servers that have been watched.

use std::sync::Arc;

use crate::import::{Seen, Sources, Topic, Twin};
use crate::input::InputError;
use crate::live::{Loadable, Subject};

pub fn loadable(name: &str, seen: Vec<Seen>) -> Loadable {
    let name = format!("twin of {name}");
    let title = name.clone();
    let load = move |_: &(dyn Fn(f64) + Sync)| match subject(seen.clone()) {
        Ok(subject) => Ok((Subject { name: title.clone(), ..subject }, None)),
        Err(error) => Err(format!("no twin can be made: {error}")),
    };
    Loadable { name, load: Arc::new(load), watch: Vec::new() }
}

/// Its warnings say how poor it is, and what it assumes.
fn subject(seen: Vec<Seen>) -> Result<Subject, InputError> {
    let twin = Twin::new(Sources::watched(seen)?, &[], "")?;
    let mut subject = Subject::load(&twin.settings()?, &mut |_| ())?;
    let misses = twin
        .likeness
        .iter()
        .flat_map(|it| &it.misses)
        .map(|miss| format!("the twin is poor: {miss}"));
    let assumed = twin.notes.about(Topic::Assumed).map(|note| note.text.clone());
    Arc::make_mut(&mut subject.setup).warnings.splice(..0, misses.chain(assumed));
    Ok(subject)
}
