//! `workload.requests`: rows that are read as a trace's are, with a closer eye on typing slips.

use std::collections::BTreeSet;

use serde_json::Value;

use super::layout::{Field, Layout};
use super::{Reader, suggestion};
use crate::base::text::parse_count;
use crate::scenario::{COMMA_IN_BRACES, InlineRow, TraceFormat};
use crate::trace::error::{Fault, WorkloadError, quote};
use crate::trace::value::normalize;

impl Reader<'_, '_> {
    pub fn read_inline(&mut self, rows: &[InlineRow]) -> Result<(), WorkloadError> {
        let layout = Layout::new(TraceFormat::Mooncake, self.settings);
        let mut settled = Some(Layout::new(TraceFormat::Mooncake, self.settings));
        let mut ignored = BTreeSet::new();
        for (index, InlineRow(row)) in (0..).zip(rows) {
            self.location.line = index;
            let mut row = row.clone();
            for (key, value) in &mut row {
                match layout.field(&normalize(key)) {
                    Some(field) if field.is_length() && value.is_string() => {
                        let count = value.as_str().and_then(parse_count);
                        *value = count.map_or_else(|| value.take(), Value::from);
                    }
                    Some(
                        Field::RequestId
                        | Field::SessionId
                        | Field::RoutingKey
                        | Field::Class
                        | Field::WaitFor,
                    ) => {}
                    // YAML's .nan and .inf arrive as null.
                    Some(_) if value.is_null() => {
                        return Err(
                            self.error(Fault::in_field(key, "is empty, or not a finite number"))
                        );
                    }
                    Some(_) => {}
                    None if key.parse::<u16>().is_ok() && value.is_null() => {
                        return Err(self.error(Fault::in_field(key, COMMA_IN_BRACES)));
                    }
                    None if !ignored.insert(key.clone()) => {}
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
            self.read_object(&Value::Object(row).to_string(), &mut settled)?;
        }
        for key in ignored {
            self.log.warn(format!("{} in workload.requests has no effect", quote(&key)));
        }
        Ok(())
    }
}
