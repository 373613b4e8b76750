//! Signals at random moments. `MR_KILLS=200` sends more, and `MR_KILL_SEED` picks other moments.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Instant;
use std::{env, fs, thread};

use crate::disposition::inherit;
use crate::support::{Scene, names, published};

const JOB: &str = "mr sort in -o out --memory 32M --split-size 1M --reducers 20 --overwrite";

/// Goes on until enough signals have hit a job that was still running. Every other one overwrites.
fn interrupt(signal: i32) {
    let wanted = env::var("MR_KILLS").map_or(4, |count| count.parse().unwrap());
    let seed = env::var("MR_KILL_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("MR_KILL_SEED={seed}");
    let (scene, mut random) = (Scene::new(30_000), fastrand::Rng::with_seed(seed));
    let output = scene.path("out");
    fs::write(scene.path("old"), "old\n").unwrap();
    let rerun = || {
        let start = Instant::now();
        let report = scene.report(JOB);
        let elapsed = start.elapsed();
        assert_ne!(report["counters"]["spills"].as_u64().unwrap(), 0);
        assert!(published(&output).unwrap() == scene.sorted);
        assert_eq!(names(&scene.path(".")), ["in", "old", "out"]);
        fs::remove_dir_all(&output).unwrap();
        elapsed
    };
    let (mut duration, mut hits, mut complete) = (rerun(), 0, 0);
    while hits < wanted {
        if hits % 2 == 1 {
            scene.run("mr sort old -o out");
        }
        let before = published(&output);
        let mut job =
            inherit(&mut scene.command(JOB), signal, false).stderr(Stdio::null()).spawn().unwrap();
        thread::sleep(duration.mul_f64(random.f64() * 1.2));
        scene.command("sh -c").arg(format!("kill -{signal} {}", job.id())).status().unwrap();
        let status = job.wait().unwrap();

        let after = published(&output);
        let is_complete = after.as_ref() == Some(&scene.sorted);
        assert!(is_complete || (after == before && !status.success()), "wrong output: {status}");
        if !status.success() {
            assert_eq!(status.signal(), Some(signal));
            hits += 1;
            complete += u32::from(is_complete);
        }
        duration = rerun();
    }
    println!("{hits} jobs got signal {signal}, {complete} of them after they had published");
}

#[test]
fn after_a_kill_the_output_is_as_before_or_complete_and_a_rerun_sweeps_up() {
    interrupt(9);
}

#[test]
fn so_it_is_after_ctrl_c() {
    interrupt(2);
}

/// The job is short, so that most kills hit its commit.
#[test]
fn a_kill_leaves_the_old_partitions_or_the_new() {
    const FLAGS: &str = "--by day --partition-by day -o table --replace-partitions -q";
    let (scene, mut random) = (Scene::new(1), fastrand::Rng::with_seed(1));
    let rows = |days: std::ops::Range<u32>, version: u32| {
        days.map(|day| format!("{day},{version}\n")).collect::<String>()
    };
    let prepare = |days, version| {
        fs::write(scene.path("days.csv"), format!("day,version\n{}", rows(days, version))).unwrap();
        scene.command(&format!("mr sort days.csv {FLAGS}"))
    };
    assert!(prepare(0..30, 0).status().unwrap().success());
    let start = Instant::now();
    assert!(prepare(20..30, 0).status().unwrap().success());
    let (duration, mut hits, mut last) = (start.elapsed(), 0, 0);
    for version in 1.. {
        let mut job = prepare(20..30, version).spawn().unwrap();
        thread::sleep(duration.mul_f64(random.f64()));
        job.kill().unwrap();
        let status = job.wait().unwrap();
        let table = scene.run("mr sort table --by day --columns day,version -o -");
        let is_of =
            |version| table == format!("day,version\n{}{}", rows(0..20, 0), rows(20..30, version));
        assert!(is_of(version) || (is_of(last) && !status.success()), "{status}: {table}");
        assert!(status.success() || status.signal() == Some(9), "{status}");
        (last, hits) =
            (if is_of(version) { version } else { last }, hits + u32::from(!status.success()));
        if hits == 100 {
            break;
        }
    }
    assert!(prepare(0..1, 0).status().unwrap().success());
    assert_eq!(names(&scene.path(".")), ["days.csv", "in", "table"]);
}
