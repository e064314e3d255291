//! A CSV of measured passes: `phase,tokens,context,ms`.

use crate::input::Sheet;
use crate::scenario::{MeasuredPass, MeasuredPasses};

pub fn parse(text: &str, warnings: &mut Vec<String>) -> Result<MeasuredPasses, String> {
    let mut measured = MeasuredPasses::default();
    let sheet = Sheet::parse(text, &["phase", "tokens", "ms"])?;
    for row in sheet.rows() {
        let phase =
            row.parse("phase", "prefill or decode", |cell| match cell.to_lowercase().as_str() {
                "prefill" => Some(&mut measured.prefill),
                "decode" => Some(&mut measured.decode),
                _ => None,
            })?;
        let tokens = row.count("tokens", 1, u32::MAX)?.ok_or_else(|| row.missing("tokens"))?;
        phase.ok_or_else(|| row.missing("phase"))?.push(MeasuredPass {
            tokens: tokens.into(),
            context: row.count("context", 0, u32::MAX)?.unwrap_or(0).into(),
            ms: row.time("ms")?.ok_or_else(|| row.missing("ms"))?,
        });
    }
    for (phase, passes) in [("prefill", &measured.prefill), ("decode", &measured.decode)] {
        if passes.is_empty() {
            return Err(format!("no {phase} rows; a table needs both phases"));
        }
    }
    warnings.extend(sheet.warnings());
    Ok(measured)
}
