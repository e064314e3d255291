//! A sweep's summary as a table, as CSV and as JSON.

use serde_json::{Map, Value, json};

use super::{Estimate, Point, Summary};
use crate::base::text::{DASH, number};
use crate::export::csv::{Writer, text_cell};
use crate::export::table::Table;

impl Summary {
    /// The cost, the latency and the `extra` metrics of each point, one row each under a header.
    pub fn to_table(&self, extra: &[String]) -> Table {
        let mut metrics = vec![&self.cost, &self.latency];
        metrics.extend(extra.iter().filter(|&key| *key != self.cost && *key != self.latency));
        let points = 0..self.points.len();
        let any_lost = points.clone().any(|point| self.lost(point) > 0.0);
        let has_slo = self.points.iter().any(|point| point.slo_met.is_some());

        let keys = self.grid.axes.iter().map(|axis| &axis.key).chain(metrics.iter().copied());
        let ends = [any_lost.then_some("lost"), has_slo.then_some("slo")].into_iter().flatten();
        let mut table = Table::new(["#"].into_iter().chain(keys.map(String::as_str)).chain(ends));
        for (index, point) in self.points.iter().enumerate() {
            let mut row = vec![format!("{}{}", index + 1, if point.is_pareto { "*" } else { "" })];
            row.extend(self.grid.values(index).map(String::from));
            row.extend(metrics.iter().map(|metric| describe(self.estimate(index, metric))));
            row.extend(any_lost.then(|| number(self.lost(index))));
            let verdict = point.slo_met.map_or(DASH, |met| if met { "met" } else { "missed" });
            row.extend(has_slo.then(|| verdict.into()));
            table.row(row);
        }
        table
    }

    pub fn to_csv(&self) -> anyhow::Result<String> {
        let has_margins = self.grid.seeds > 1;
        let mut header: Vec<String> =
            self.grid.axes.iter().map(|axis| text_cell(&axis.key)).collect();
        header.extend(["slo_met", "pareto", "error"].map(String::from));
        for metric in &self.metrics {
            header.push(metric.clone());
            header.extend(has_margins.then(|| format!("{metric}_ci95")));
        }
        let mut bytes = Vec::new();
        let mut writer = Writer::new(&mut bytes);
        writer.write(&header)?;
        for (index, point) in self.points.iter().enumerate() {
            let mut row: Vec<String> = self.grid.values(index).map(text_cell).collect();
            let error = point.error.as_deref().map(text_cell);
            row.extend([cell(point.slo_met), point.is_pareto.to_string(), cell(error)]);
            for estimate in &point.estimates {
                row.push(cell(estimate.map(|estimate| estimate.mean)));
                row.extend(
                    has_margins.then(|| cell(estimate.and_then(|estimate| estimate.margin))),
                );
            }
            writer.write(&row)?;
        }
        writer.finish()?;
        Ok(String::from_utf8(bytes)?)
    }

    pub fn to_json(&self) -> Value {
        let point = |(index, point): (usize, &Point)| {
            let by_metric = |of: fn(&Estimate) -> Option<f64>| -> Map<String, Value> {
                let values = self.metrics.iter().zip(&point.estimates);
                values.filter_map(|(key, e)| Some((key.clone(), of(e.as_ref()?)?.into()))).collect()
            };
            let keys = self.grid.axes.iter().map(|axis| axis.key.clone());
            let values =
                self.grid.values(index).map(|v| serde_json::from_str(v).unwrap_or(json!(v)));
            json!({
                "settings": keys.zip(values).collect::<Map<_, _>>(),
                "slo_met": point.slo_met,
                "pareto": point.is_pareto,
                "error": point.error,
                "mean": by_metric(|estimate| Some(estimate.mean)),
                "ci95": by_metric(|estimate| estimate.margin),
            })
        };
        let points: Vec<Value> = self.points.iter().enumerate().map(point).collect();
        json!({"seeds": self.grid.seeds, "cost": self.cost, "latency": self.latency, "points": points})
    }
}

/// Like `1,204 ± 37`.
fn describe(estimate: Option<Estimate>) -> String {
    match estimate {
        Some(Estimate { mean, margin: Some(margin) }) => {
            format!("{} ± {}", number(mean), number(margin))
        }
        Some(Estimate { mean, margin: None }) => number(mean),
        None => DASH.into(),
    }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}
