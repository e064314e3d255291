//! Results as text and as files.

pub mod atomic;
pub mod comparison;
pub mod csv;
pub mod explanation;
pub mod html;
pub mod json;
pub mod model;
pub mod passes;
pub mod perfetto;
pub mod requests;
pub mod series;
mod sink;
pub mod summary;
pub mod table;
