//! The errors of a fit: for the `trust` line, and for the manual.

use std::collections::BTreeMap;

use serde_json::json;

use super::cases::{Case, Figures, percentile};
use crate::sizing::calibrate::benchmark::median;
use crate::timing::{Errors, Levels, Pair, PublicFit};

pub struct Scored<'a> {
    pub case: &'a Case,
    /// Signed errors: with every pair in the fit, and with its own left out.
    pub fitted: Figures,
    pub unseen: Figures,
}

fn errors(rows: &[&Scored], of: fn(&Scored) -> Figures) -> Errors {
    let [tpot, ttft] = [0, 1].map(|at| {
        let sizes = || rows.iter().map(|row| of(row)[at].abs());
        let ranks = [median(sizes()).unwrap_or(f64::NAN), percentile(sizes(), 0.9)];
        ranks.map(|error| (error * 1e3).round() / 10.0)
    });
    Errors { benchmarks: rows.len() as u32, tpot, ttft }
}

fn grouped<'a, K: Ord>(
    all: &'a [Scored<'a>],
    key: impl Fn(&Case) -> Option<K>,
) -> BTreeMap<K, Vec<&'a Scored<'a>>> {
    let mut groups: BTreeMap<K, Vec<&Scored>> = BTreeMap::new();
    for (key, row) in all.iter().filter_map(|row| Some((key(row.case)?, row))) {
        groups.entry(key).or_default().push(row);
    }
    groups
}

fn distinct<T: PartialEq>(rows: &[&Scored], of: impl Fn(&Case) -> T) -> Vec<T> {
    let mut values = Vec::new();
    for value in rows.iter().map(|row| of(row.case)) {
        if !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

pub fn json(levels: Levels, all: &[Scored]) -> anyhow::Result<String> {
    let families =
        grouped(all, |case| case.deployment.anatomy.family().filter(|_| case.run.is_none()));
    let pair = |((model, gpu), rows): ((&str, &str), Vec<&Scored>)| Pair {
        model: model.into(),
        gpu: gpu.into(),
        engines: distinct(&rows, |case| case.deployment.server.kind),
        precisions: distinct(&rows, |case| case.deployment.precision),
        layouts: distinct(&rows, |case| case.deployment.layout()),
        errors: errors(&rows, |row| row.unseen),
    };
    let prompts = all.iter().flat_map(|row| &row.case.workload.requests);
    let fit = PublicFit {
        levels,
        longest_prompt: prompts.map(|request| request.input_length).max().unwrap_or(0),
        families: families.iter().map(|(&it, rows)| (it, errors(rows, |row| row.unseen))).collect(),
        pairs: grouped(all, |case| Some(case.pair())).into_iter().map(pair).collect(),
    };
    // One line for each family and pair.
    let lines = |list: serde_json::Value| {
        let items = list.as_array().into_iter().flatten().map(|item| format!("    {item}"));
        format!("[\n{}\n  ]", items.collect::<Vec<_>>().join(",\n"))
    };
    Ok(format!(
        "{{\n  \"levels\": {},\n  \"longest_prompt\": {},\n  \"families\": {},\n  \"pairs\": {}\n}}\n",
        serde_json::to_string_pretty(&fit.levels)?.replace('\n', "\n  "),
        fit.longest_prompt,
        lines(json!(fit.families)),
        lines(json!(fit.pairs)),
    ))
}

pub fn markdown(all: &[Scored]) -> String {
    let closed = |case: &Case, name: String| case.run.is_none().then_some(name);
    let family = |case: &Case| Some(json!(case.deployment.anatomy.family()?).as_str()?.to_owned());
    let tables = [
        grouped(all, |case| closed(case, "all".into())),
        grouped(all, |case| closed(case, family(case)?)),
        grouped(all, |case| closed(case, format!("{} on {}", case.pair().0, case.pair().1))),
        grouped(all, |case| case.run.as_ref().map(|_| "all runs, p99".into())),
        grouped(all, |case| case.run.clone()),
    ];
    let mut text = String::from(
        "| | Rows | TPOT, left out | TTFT, left out | TPOT, fitted | TTFT, fitted |\n\
         |---|---|---|---|---|---|\n",
    );
    for (name, rows) in tables.iter().flatten() {
        let (unseen, fitted) = (errors(rows, |row| row.unseen), errors(rows, |row| row.fitted));
        let cells = [unseen.tpot, unseen.ttft, fitted.tpot, fitted.ttft];
        let cells = cells.map(|[median, tail]| format!("{median:.1}% / {tail:.0}%"));
        text += &format!("| {name} | {} | {} |\n", rows.len(), cells.join(" | "));
    }
    text
}

pub fn csv(all: &[Scored]) -> String {
    let line = |Scored { case, fitted, unseen }: &Scored| {
        let file = if case.run.is_some() { "runs" } else { "serving" };
        let cells = [unseen[0], unseen[1], fitted[0], fitted[1]].map(|error| format!("{error:.4}"));
        format!("{file},{},{}\n", case.line, cells.join(","))
    };
    let header = "file,line,tpot_left_out,ttft_left_out,tpot_fitted,ttft_fitted\n";
    std::iter::once(header.to_owned()).chain(all.iter().map(line)).collect()
}
