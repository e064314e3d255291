//! `kvscope explain`.

use super::simulate::{self, Exports, Interrupt};
use super::{ScenarioArgs, console};
use crate::base::text::{count, truncate};
use crate::event::RequestRecord;
use crate::export::explanation::Explanation;
use crate::input::InputError;

const EXAMPLES: &str = "\
Examples:
  kvscope explain preemption-storm slowest
  kvscope explain mine.yaml r731 --json";

/// Show where one request's time went, and why
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Its id (r0, r1, ... unless the trace names it), its UUID, or `slowest`
    #[arg(allow_negative_numbers = true)]
    request_id: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let settings = args.scenario.settings()?;
    let mut simulation = simulate::start(&settings)?;
    let recorder = simulate::run(&mut simulation, Exports::default(), &Interrupt::catch()?)?;
    let record = find(recorder.records(), &args.request_id, settings.scenario.seed)?;
    let explanation = Explanation::new(record, &simulation);
    Ok(if args.json { console::print_json(&explanation) } else { console::print(explanation) }?)
}

fn find<'a>(
    records: &'a [RequestRecord],
    wanted: &str,
    seed: u64,
) -> Result<&'a RequestRecord, InputError> {
    let by_uuid = || {
        let uuid: uuid::Uuid = wanted.parse().ok()?;
        records.iter().find(|record| record.id.uuid(seed) == uuid)
    };
    let slowest =
        || records.iter().max_by_key(|record| record.latency()).filter(|_| wanted == "slowest");
    let found =
        records.iter().find(|record| record.label() == wanted).or_else(by_uuid).or_else(slowest);
    found.ok_or_else(|| {
        let ends = [records.iter().min_by_key(|r| r.id), records.iter().max_by_key(|r| r.id)];
        let [first, last] = ends.map(|end| end.map(RequestRecord::label).unwrap_or_default());
        let [wanted, first, last] = [wanted, &first, &last].map(|id| truncate(id, 40));
        let total = count(records.len() as u64);
        InputError::new(format!(
            "no request has the id `{wanted}`; the {total} ids go from `{first}` to `{last}`"
        ))
    })
}
