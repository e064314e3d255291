use super::*;

/// The first snapshot of which `wanted` holds.
fn when(handle: &Handle, wanted: impl Fn(&Snapshot) -> bool) -> Arc<Snapshot> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let mut snapshots = handle.snapshots();
    runtime.block_on(async {
        let found = snapshots.wait_for(|snapshot| wanted(snapshot));
        Arc::clone(&tokio::time::timeout(Duration::from_secs(60), found).await.unwrap().unwrap())
    })
}

/// The storm, on as many workers as the file says.
fn source(path: &std::path::Path) -> Loadable {
    let file = path.to_owned();
    let load = move |progress: &(dyn Fn(f64) + Sync)| {
        progress(0.5);
        let text = std::fs::read_to_string(&file).unwrap();
        let workers: u32 = text.parse().map_err(|_| format!("{text} is not a number"))?;
        Ok((subject(&storm(&[&format!("cluster.workers={workers}")])), None))
    };
    Loadable { name: "storm".into(), load: Arc::new(load), watch: vec![path.into()] }
}

#[test]
fn a_session_on_its_thread_obeys_reloads_and_survives_a_bad_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "2").unwrap();
    let options = Options { paused: true, ..Options::default() };
    let handle = Handle::start(source(file.path()), options).unwrap();
    (0..3).for_each(|_| handle.send(Command::StepPass(None)));
    when(&handle, |snapshot| snapshot.side().is_some_and(|side| side.passes == 3));

    std::fs::write(&file, "many").unwrap();
    let snapshot = when(&handle, |snapshot| snapshot.load_error.is_some());
    assert_eq!(snapshot.sides[0].passes, 3);
    std::fs::write(&file, "5").unwrap();
    let snapshot = when(&handle, |snapshot| snapshot.sides[0].workers.len() == 5);
    assert!(snapshot.load_error.is_none() && snapshot.playback.paused);

    handle.send(Command::SetSpeed(Speed::Times(64.0)));
    handle.send(Command::Resume);
    when(&handle, |snapshot| snapshot.playback.finished);
    assert_eq!(json(&handle.reports()[0].1), headless(&storm(&["cluster.workers=5"])));
}

#[test]
fn a_session_obeys_while_it_seeks_advice() {
    let load = |_: &(dyn Fn(f64) + Sync)| {
        let settings = crate::input::Settings::open("preemption-storm".as_ref(), &[]).unwrap();
        Ok((Subject::load(&settings, &mut |_| ()).unwrap(), None))
    };
    let source = Loadable { name: "storm".into(), load: Arc::new(load), watch: Vec::new() };
    let handle = Handle::start(source, Options { paused: true, ..Options::default() }).unwrap();
    [Command::Advise, Command::StepPass(None)].into_iter().for_each(|it| handle.send(it));
    when(&handle, |it| it.side().is_some_and(|side| side.passes == 1) && !it.fixes().is_empty());
    handle.send(Command::TryFix(0));
    when(&handle, |snapshot| snapshot.sides.len() == 2);
}
