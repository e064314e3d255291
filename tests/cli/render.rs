//! `kvscope render`.

use serde_json::Value;

use crate::support::{Finished, Sandbox};

/// The screen after each event of a cast, with its time, and the cast's markers.
fn play(cast: &[Value]) -> (Vec<(f64, String)>, Vec<&str>) {
    let size =
        |key: &str| (cast[0][key].as_u64().expect("a size") as u16).try_into().expect("not 0");
    let mut terminal = vt100::Parser::new(size("height"), size("width"), 0);
    let (mut screens, mut markers) = (Vec::new(), Vec::new());
    for event in &cast[1..] {
        let data = event[2].as_str().expect("text");
        if event[1] == "m" {
            markers.push(data);
            continue;
        }
        terminal.process(data.as_bytes());
        screens.push((event[0].as_f64().expect("a time"), terminal.screen().contents()));
    }
    (screens, markers)
}

#[test]
fn a_frame_is_of_the_time_view_and_size_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.run("render tiny --at 40ms --view worker --size 90x26 -o a.TXT").ok();
    let text = sandbox.read("a.TXT");
    assert!(text.contains("00:00.040") && text.contains("Last pass of w0"), "{text}");
    assert_eq!(text.lines().count(), 26);
    assert_eq!(text.lines().map(|line| line.chars().count()).max(), Some(90));

    let end = sandbox.run("render trace.jsonl --view Schedule --ascii --keys W -o -").ok().stdout;
    assert!(end.is_ascii() && end.contains("finished") && end.contains("Schedule of the cluster"));
    assert_eq!(end.lines().count(), 35);
}

#[test]
fn the_same_input_gives_the_same_bytes_in_any_terminal() {
    let sandbox = Sandbox::new();
    for ending in ["txt", "svg", "cast"] {
        let command =
            |name| sandbox.command(&format!("render tiny --size 80x24 -o {name}.{ending}"));
        let environment = [("NO_COLOR", "1"), ("TERM", "vt100"), ("COLORFGBG", "0;15")];
        Finished::from(command("a").output().unwrap()).ok();
        Finished::from(command("b").envs(environment).output().unwrap()).ok();
        assert!(sandbox.read(&format!("a.{ending}")) == sandbox.read(&format!("b.{ending}")));
    }
}

#[test]
fn a_cast_plays_every_caption_and_ends_on_the_last_frame() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "talk.yaml",
        "workload: {requests: [{request_id: ada, timestamp: 0, input_length: 9, output_length: 6}]}
timing: {kind: constant, pass_ms: 500}
dashboard: {paused: true, view: schedule}
breakpoints: [pass]
captions: [{at: 0s, chapter: Opening, text: Hello}, {at: 1s, text: Wait here, pause: true},
  {at: 1s, chapter: Closing, text: Goodbye}]",
    );
    sandbox.run("render talk.yaml --size 80x24 -o a.cast").ok();
    let cast = sandbox.json_lines("a.cast");
    assert_eq!((&cast[0]["version"], &cast[0]["width"]), (&2.into(), &80.into()));
    let (screens, markers) = play(&cast);
    assert_eq!(markers, ["Opening", "Closing"]);
    assert!(screens.is_sorted_by_key(|(time, _)| *time));
    let first = |words| screens.iter().find(|(_, screen)| screen.contains(words)).expect(words).0;
    assert_eq!((first("Hello"), first("Wait here")), (0.0, 1.0));
    assert!(first("Goodbye") >= 7.0);

    let still = sandbox.run("render talk.yaml --size 80x24 -o -").ok().stdout;
    let body = |text: &str| {
        text.lines().skip(2).map(|it| it.trim_end().to_owned()).take(15).collect::<Vec<_>>()
    };
    assert_eq!(body(&screens.last().unwrap().1), body(&still));
}

#[test]
fn a_long_run_makes_a_short_cast() {
    let sandbox = Sandbox::new();
    let row = |hour: u32| format!("{},10,3000\n", hour * 3_600_000);
    sandbox.write(
        "day.csv",
        format!("timestamp,input_length,output_length\n{}", (0..24).map(row).collect::<String>()),
    );
    sandbox.run("render day.csv --size 20x4 -o a.cast").ok();
    let (screens, _) = play(&sandbox.json_lines("a.cast"));
    assert!(screens.last().unwrap().0 < 200.0);
}

#[test]
fn users_text_stays_text() {
    let sandbox = Sandbox::new();
    let nasty = r#""</text><script>a&b \e]0;x\a 模型 \uFFFF""#;
    sandbox.write("a.yaml", format!(
        "name: {nasty}\ncaptions: [{{at: 0s, chapter: {nasty}, text: {nasty}}}]\ndashboard: {{view: schedule}}
workload: {{requests: [{{request_id: {nasty}, timestamp: 0, input_length: 9, output_length: 2}}]}}"
    ));
    for arguments in ["-o a.svg", "--speed 1 -o a.svg"] {
        sandbox.run(&format!("render a.yaml {arguments}")).ok();
        let svg = sandbox.read("a.svg");
        assert!(svg.contains("&lt;/text&gt;&lt;script&gt;a&amp;b ?]0;x? 模型"), "{svg}");
        assert!(!svg.contains("<script") && !svg.contains(['\x1b', '\x07', '\u{ffff}']));
        assert_eq!(svg.contains("<animate"), arguments.contains("speed"));
    }
    sandbox.run("render a.yaml -o a.cast").ok();
    assert!(
        !sandbox.read("a.cast").contains("\\u001b]") && !sandbox.read("a.cast").contains("\\u0007")
    );
    assert!(sandbox.run("render a.yaml -o -").ok().stdout.contains("?]0;x? 模型 "));
}

#[test]
fn a_failure_names_its_cause_and_leaves_the_old_file() {
    let sandbox = Sandbox::new();
    sandbox
        .write("old.svg", "old")
        .write("bad.jsonl", "{\"timestamp\": 0, \"input_length\": -1}\n");
    sandbox.write("trace.txt", crate::support::TRACE);
    let before = sandbox.files();
    for (arguments, words) in [
        ("bad.jsonl -o old.svg", "bad.jsonl"),
        ("tour --speed 0.01 --size 9x2 -o old.svg", "over 5 minutes"),
        ("tiny --view shedule -o old.svg", "schedule"),
        ("tiny --size 0x9 -o old.svg", "120x35"),
        ("tiny --size 9999x9999 -o old.svg", "1000x500"),
        ("tiny --at soon -o old.svg", "not a time"),
        ("tiny -o a.png", ".txt, .svg or .cast"),
        ("tiny --speed 2 -o a.txt", "text cannot move"),
        ("tiny -o nowhere/a.svg", "folder does not exist"),
        ("trace.txt -o trace.txt", "is an input"),
    ] {
        sandbox.run(&format!("render {arguments}")).refused(&[words]);
    }
    assert_eq!((sandbox.read("old.svg").as_str(), sandbox.files()), ("old", before));
}
