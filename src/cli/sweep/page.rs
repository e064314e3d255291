//! `kvscope sweep --html`.

use crate::base::text::{number, plural};
use crate::cli::share::Share;
use crate::cluster::Setup;
use crate::export::html::{Axis, Mark, Page, Plot, Run, Series};
use crate::report::Finished;
use crate::sizing::sweep::{Summary, Sweep};

/// Of each colour. More would only cover each other.
const MOST_DOTS: usize = 1000;

/// Merged shards come with no `sweep`, and so have no run to show in detail.
pub fn write(
    share: Share,
    summary: &Summary,
    show: &[String],
    sweep: Option<&Sweep>,
) -> anyhow::Result<()> {
    let best = summary.best();
    let subject = format!("A sweep of {}", plural(summary.points.len() as u64, "point"));
    let subject = sweep.map_or(subject.clone(), |it| format!("{subject} of {}", it.base.title()));
    let is_met = best.and_then(|point| summary.points[point].slo_met);
    let verdict = best.map_or("No point served a request.".into(), |point| verdict(summary, point));
    let mut page = Page::new(&subject, &verdict, is_met);
    page.plots(&[plot(summary)]).table(&summary.to_table(show));
    page.paragraph("A `*` is on the Pareto front: no other point is as good in cost, latency and lost requests, and better in one.");
    let Some((sweep, point)) = sweep.zip(best) else {
        return share.write(&mut page, &[], &Vec::from_iter(sweep.map(|it| &it.base)));
    };
    let settings = sweep.settings(point)?;
    let workload = settings.load(&mut |_| ())?.workload;
    let finished = Finished::run(Setup::clone(&settings.setup), &workload)?;
    let runs = [Run { name: "", finished: &finished }];
    page.paragraph(&format!("The rest is of point {}, on its first seed.", point + 1)).runs(&runs);
    share.write(&mut page, &runs, &[&sweep.base])
}

fn verdict(summary: &Summary, point: usize) -> String {
    let which = match summary.points[point].slo_met {
        Some(true) => "The cheapest that meets the objective".into(),
        Some(false) => format!("No point meets the objective. The best {}", summary.latency),
        None => format!("The best {}", summary.latency),
    };
    let settings = summary.grid.overrides(point).join(", ");
    format!(
        "{which} is point {}{}{settings}.",
        point + 1,
        if settings.is_empty() { "" } else { ": " }
    )
}

fn plot(summary: &Summary) -> Plot {
    let kinds = [
        (Some(false), None, "bad", "misses the objective"),
        (Some(true), None, "good", "meets it"),
        (None, Some(false), "waiting", "others"),
        (None, Some(true), "a", "on the Pareto front"),
    ];
    let series = kinds.map(|(slo_met, is_pareto, colour, name)| {
        let is_such = |&point: &usize| {
            let point = &summary.points[point];
            point.slo_met == slo_met && is_pareto.is_none_or(|it| it == point.is_pareto)
        };
        let such: Vec<usize> = (0..summary.points.len()).filter(is_such).collect();
        let shown = such.iter().step_by(such.len() / MOST_DOTS + 1);
        let dot = |&point: &usize| Some((summary.place(point)?, (point + 1).to_string()));
        let (points, labels) = shown.filter_map(dot).unzip();
        Series { name: name.into(), colour, points, mark: Mark::Dots(labels) }
    });
    Plot {
        title: format!("{} against {}", summary.latency, summary.cost),
        x: Axis::linear(&summary.cost, number),
        y: Axis::wide("", number),
        series: series.into(),
        bound: None,
    }
}
