//! Tells whoever attends the server that it is turning something away.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::mpsc::{UnboundedSender, WeakUnboundedSender};

use super::pacer::News;

/// Gives each warning once, since what causes one tends to come by the thousand.
#[derive(Clone)]
pub struct Warnings {
    /// Weak, so that the news still ends with the pacer.
    news: WeakUnboundedSender<News>,
    given: Arc<Mutex<BTreeSet<String>>>,
}

impl Warnings {
    pub fn new(news: &UnboundedSender<News>) -> Self {
        Self { news: news.downgrade(), given: Arc::default() }
    }

    pub fn give(&self, warning: &str) {
        let mut given = self.given.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(news) = self.news.upgrade().filter(|_| given.insert(warning.into())) {
            _ = news.send(News::Trouble(warning.into()));
        }
    }
}
