//! `workload.requests`: rows that are read as a trace's are, with a closer eye on typing slips.

use std::collections::BTreeSet;

use serde_json::Value;

use super::json::Objects;
use super::layout::{Field, Layout, normalize};
use super::{Reader, suggestion};
use crate::scenario::{InlineRow, TraceFormat};
use crate::trace::error::{Fault, WorkloadError, quote};

impl Reader<'_, '_> {
    pub fn read_inline(&mut self, rows: &[InlineRow]) -> Result<(), WorkloadError> {
        let layout = Layout::new(TraceFormat::Mooncake, self.settings);
        let mut objects = Objects::with_layout(Layout::new(TraceFormat::Mooncake, self.settings));
        let mut ignored = BTreeSet::new();
        for (index, InlineRow(row)) in (0..).zip(rows) {
            self.location.line = index;
            for (key, value) in row {
                match layout.field(&normalize(key)) {
                    Some(Field::RequestId | Field::SessionId | Field::Class | Field::WaitFor) => {}
                    // YAML's .nan and .inf arrive as null.
                    Some(_) if value.is_null() => {
                        return Err(
                            self.error(Fault::in_field(key, "is empty, or not a finite number"))
                        );
                    }
                    Some(_) => {}
                    None if !ignored.insert(key) => {}
                    None => {
                        let hint = suggestion(key, layout.names());
                        if !hint.is_empty() {
                            return Err(
                                self.error(Fault::in_field(key, format!("unknown key{hint}")))
                            );
                        }
                    }
                }
            }
            self.read_object(&Value::Object(row.clone()).to_string(), &mut objects)?;
        }
        for key in ignored {
            self.log.warn(format!("{} in workload.requests has no effect", quote(key)));
        }
        Ok(())
    }
}
