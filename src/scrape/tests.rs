use std::io::{Cursor, Read};

use super::*;
use crate::scenario::EngineKind;

fn bytes_of(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/scrapes/{name}.txt.gz", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn read(bytes: impl Into<Vec<u8>>) -> (Vec<Scrape>, bool) {
    let mut file = ScrapeFile::open(Box::new(Cursor::new(bytes.into()))).unwrap();
    let scrapes = file.by_ref().map(Result::unwrap).collect();
    (scrapes, file.is_cut_off)
}

fn readings(bytes: impl Into<Vec<u8>>) -> Vec<Reading> {
    read(bytes).0.into_iter().map(|scrape| scrape.reading.unwrap()).collect()
}

/// The first scrapes of a recording, as text.
fn first_scrapes(count: usize) -> String {
    let mut text = String::new();
    flate2::read::GzDecoder::new(&bytes_of("kv-starved")[..]).read_to_string(&mut text).unwrap();
    text[..text.match_indices("# scrape").nth(count).unwrap().0].into()
}

#[test]
fn a_recording_of_vllm_gives_what_its_benchmark_saw() {
    let readings = readings(bytes_of("kv-starved"));
    let (first, last) = (&readings[0], &readings[51]);
    assert_eq!((last.kind, last.model.as_deref()), (EngineKind::Vllm, Some("chat")));
    assert_eq!(last.usable_blocks(&last.engines[0]), Some(317));
    assert_eq!(last.engines[0].cache_config["enable_prefix_caching"], "True");
    let seen = last.total().since(&first.total());
    assert_eq!(seen.counter(Counter::Finished), Some(64.0));
    assert_eq!(seen.counter(Counter::Preemptions), Some(20.0));
    assert!((seen.mean(Measure::Ttft).unwrap() - 11.4).abs() < 0.1);
    assert!((seen.mean(Measure::Itl).unwrap() - 0.124).abs() < 0.001);
    assert!(first.has_restarted_since(last) && !last.has_restarted_since(first));
}

#[test]
fn each_engine_has_its_own_share_of_the_cache() {
    let reading = &readings(bytes_of("two-engines-burst"))[29];
    let blocks: Vec<_> = reading.engines.iter().map(|it| reading.usable_blocks(it)).collect();
    assert_eq!(blocks, [Some(2911); 2]);
    assert_eq!(reading.engines[1].figures.counter(Counter::Finished), Some(38.0));
    assert_eq!(reading.total().in_flight(), Some(10.0));
}

#[test]
fn sglang_gives_the_same_figures() {
    let reading = &readings(bytes_of("sglang"))[0];
    let figures = &reading.engines[0].figures;
    assert_eq!(reading.usable_blocks(&reading.engines[0]), Some(8192));
    assert_eq!(figures.in_flight(), Some(15.0));
    assert_eq!(figures.gauge(Gauge::KvUsage), Some(7253.0 / 8192.0));
    assert_eq!(figures.counter(Counter::Preemptions), Some(1.0));
    assert_eq!(figures.hit_rate(), Some(2304.0 / 13135.0));
    assert_eq!(figures.mean(Measure::Ttft), Some(54.696 / 28.0));
}

#[test]
fn sglang_counts_each_scheduler_and_request_once() {
    let reading = Reading::parse(
        r#"sglang:num_queue_reqs{dp_rank="0",tp_rank="0",priority=""} 3
           sglang:num_queue_reqs{dp_rank="0",tp_rank="0",priority="5"} 2
           sglang:num_queue_reqs{dp_rank="0",tp_rank="1",priority=""} 3
           sglang:num_queue_reqs{dp_rank="1",tp_rank="2",priority=""} 4
           sglang:num_requests_total{is_streaming="true"} 5
           sglang:num_requests_total{is_streaming="false"} 6"#,
    );
    let total = reading.unwrap().total();
    assert_eq!(total.gauge(Gauge::Waiting), Some(7.0));
    assert_eq!(total.counter(Counter::Finished), Some(11.0));
    assert_eq!(total.counter(Counter::Preemptions), Some(0.0));
}

#[test]
fn an_old_name_counts_only_without_the_new_one() {
    let new = first_scrapes(12);
    let old = new
        .replace("vllm:kv_cache_usage", "vllm:gpu_cache_usage")
        .replace("vllm:prefix_cache", "vllm:gpu_prefix_cache")
        .replace("vllm:inter_token_latency", "vllm:time_per_output_token");
    let both = new.lines().zip(old.lines()).map(|(new, old)| match new == old {
        true => format!("{new}\n"),
        false => format!("{old}\n{new}\n"),
    });
    assert_eq!(readings(both.collect::<String>()), readings(new.clone()));
    assert_eq!(readings(old), readings(new));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = first_scrapes(3);
    let unmarked: String = text.split_inclusive('\n').filter(|it| !it.starts_with('#')).collect();
    let windows = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    assert!(looks_like_scrapes(&text) && looks_like_scrapes(&unmarked));
    assert_eq!(readings(unmarked), readings(text.clone()));
    assert_eq!(read(windows), read(text));
}

#[test]
fn a_cut_loses_only_the_last_scrape() {
    let (two, three) = (first_scrapes(2), first_scrapes(3));
    let between_lines = three[..three.len() - 9000].rfind('\n').unwrap() + 1;
    for end in [two.len() + 14, two.len() + 5000, between_lines] {
        assert_eq!(read(&three[..end]), (read(two.clone()).0, true), "{end}");
    }
    let gzip = bytes_of("kv-starved");
    let (some, is_cut_off) = read(&gzip[..gzip.len() / 2]);
    assert!(is_cut_off && some.len() > 20 && read(gzip).0.starts_with(&some));
}

#[test]
fn a_failed_scrape_is_kept_as_one() {
    let (scrapes, _) = read(
        "# scrape 1\n<html>\n# missed 2 timed out\n# source a\n\
         # scrape 3\nvllm:num_requests_running 1# scrape 4\nvllm:num_requests_running 12\n",
    );
    let failures: Vec<_> = scrapes.iter().map(|it| it.reading.as_ref().err().cloned()).collect();
    let expected = ["this is not Prometheus metrics", "timed out", "it is cut off"];
    assert_eq!(failures[..3], expected.map(|why| Some(why.to_owned())));
    assert_eq!((scrapes[1].source.as_deref(), &failures[3]), (Some("a"), &None));
}

#[test]
fn labels_are_unescaped_and_made_harmless() {
    let text = "vllm:num_requests_running { model_name = \"a\\\"}\\\\n\x1b[2J\", } 2e0 1798201890000\n\
                vllm:num_requests_waiting NaN\nvllm:kv_cache_usage_perc -1";
    let reading = Reading::parse(text).unwrap();
    assert_eq!(reading.model.as_deref(), Some("a\"}\\n?[2J"));
    let gauges = [Gauge::Running, Gauge::Waiting, Gauge::KvUsage];
    assert_eq!(gauges.map(|it| reading.engines[0].figures.gauge(it)), [Some(2.0), None, None]);
}

#[test]
fn histograms_with_other_edges_add_up() {
    let mut sum = Histogram { buckets: vec![(1.0, 2.0), (3.0, 4.0)], count: 4.0, sum: 6.0 };
    sum.add(&Histogram { buckets: vec![(2.0, 4.0)], count: 4.0, sum: 2.0 });
    assert_eq!(sum.buckets, [(1.0, 4.0), (2.0, 7.0), (3.0, 8.0)]);
    assert_eq!((sum.mean(), sum.quantile(0.25)), (Some(1.0), Some(0.5)));
}

#[test]
fn a_url_is_named_without_its_secrets() {
    let name = |url| Endpoint::new(url, std::time::Duration::from_secs(1)).map(|it| it.name);
    assert_eq!(name("http://me:hush@localhost:1/m?key=hush").unwrap(), "http://localhost:1/m");
    assert_eq!(name("http://[::1]:8000").unwrap(), "http://[::1]:8000/metrics");
    for bad in ["http://me:1/hush@localhost", "http://me:hush", "ftp://hush@localhost", "http://"] {
        assert!(!name(bad).unwrap_err().contains("hush"), "{bad}");
    }
}

#[test]
fn the_metrics_of_several_servers_are_not_taken_for_one() {
    let running = |label| format!("vllm:num_requests_running{{engine=\"0\",{label}}} 3\n");
    let mixed = Reading::parse(&(running("pod=\"a\"") + &running("pod=\"b\"")));
    assert!(mixed.unwrap_err().contains("several servers"));
}

#[test]
fn a_reply_of_no_stated_length_that_ends_in_a_line_is_cut_off() {
    use std::io::Write;
    let fetch = |body: &'static str| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut client, _) = listener.accept().unwrap();
            assert!(client.read(&mut [0; 4096]).unwrap() > 0);
            write!(client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{body}").unwrap();
        });
        Endpoint::new(&url, std::time::Duration::from_secs(30)).unwrap().fetch()
    };
    assert!(fetch("vllm:num_preemptions_total 13\n").is_ok());
    assert_eq!(fetch("vllm:num_preemptions_total 1").unwrap_err(), "the reply is cut off");
}
