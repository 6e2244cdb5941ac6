//! Tests of the benchmark itself.

use super::families::FAMILIES;
use super::incident::{Incident, Victim};
use super::neighbours::generate;
use super::real_curves::{INTERVAL, RealCurves, value};
use super::score::{Verdict, judge};

fn incident(name: &str) -> Incident {
    generate(FAMILIES.iter().find(|family| family.name == name).unwrap(), 1, None)
}

#[test]
fn a_seed_gives_one_incident() {
    for family in FAMILIES {
        assert_eq!(generate(family, 1, None), generate(family, 1, None));
        assert_ne!(generate(family, 1, None).pods, generate(family, 2, None).pods);
    }
}

#[test]
fn incidents_cross_where_they_say() {
    let real = RealCurves::parse(b"a,10,10.1,10.3,10.2,10\nb,5,5,5.1\nc,7").unwrap();
    for family in FAMILIES {
        for (seed, real) in [(0, None), (1, None), (2, None), (3, Some(&real))] {
            let incident = generate(family, seed, real);
            let Incident { watched_from, fine_from, crossing, threshold, .. } = incident;
            let coarse = (0..317)
                .map(|count| watched_from + (fine_from - watched_from) * f64::from(count) / 317.0);
            let first = coarse
                .chain(incident.fine_times())
                .find(|&time| incident.available(time, &[]) < threshold);
            assert_eq!(first, Some(crossing), "{} {seed}", family.name);
            assert!(
                watched_from <= fine_from && incident.fine_times().count() <= 400,
                "{} {seed}",
                family.name
            );
            assert!((6..=30).contains(&incident.pods.len()), "{} {seed}", family.name);
        }
    }
}

#[test]
fn only_the_guilty_and_only_enough_of_them_is_right() {
    let verdict = |incident: &Incident, pods: &[usize]| {
        judge(
            incident,
            &pods.iter().map(|&pod| Victim { pod, time: incident.crossing }).collect::<Vec<_>>(),
        )
    };
    let leak = incident("fast-leak");
    assert_eq!(verdict(&leak, &[0]), Verdict::Right);
    assert_eq!(verdict(&leak, &[]), Verdict::Missed);
    assert_eq!(verdict(&leak, &[0, 1, 2, 2]), Verdict::Innocents(2));
    let replicas = incident("leaking-replicas");
    assert_eq!(verdict(&replicas, &replicas.guilty), Verdict::TooMany);
    let host = incident("leaking-host");
    assert_eq!(verdict(&host, &[]), Verdict::Right);
    assert_eq!(verdict(&host, &[0]), Verdict::Innocents(1));
}

#[test]
fn curves_are_read_as_spreadsheets_write_them() {
    let curves = RealCurves::parse("\u{feff}a,1,2,4,\r\n\r\n7, 0.5\r\n".as_bytes()).unwrap();
    assert_eq!(
        curves.rows.iter().map(|row| row.to_vec()).collect::<Vec<_>>(),
        [vec![1.0, 2.0, 4.0], vec![0.5]]
    );
    let there_and_back =
        [0.0, 0.5, 2.0, 3.0, 4.0, 5.0].map(|position| value(&curves.rows[0], position * INTERVAL));
    assert_eq!(there_and_back, [1.0, 1.5, 4.0, 2.0, 1.0, 2.0]);
}

#[test]
fn bad_curves_are_refused_by_line() {
    for row in
        [&b"b,x"[..], b"b,1,,2", b"b,-1", b"b,NaN", b"b,inf", b"b", b"b;1;2", b"b,0,0", b"b,\xff"]
    {
        let error = RealCurves::parse(&[b"a,1\n\n", row].concat()).unwrap_err();
        assert!(format!("{error:#}").starts_with("line 3: "), "{error:#}");
    }
    assert_eq!(RealCurves::parse(b"\n").unwrap_err().to_string(), "there are no rows");
}

/// The benchmark in small. Its seeds are neither those for tuning nor those that are reported.
#[test]
fn bailiff_takes_the_right_pods_more_often_than_the_kubelet() {
    let rows = super::score::run(&super::GUARDS[..2], FAMILIES, 500_000..500_012, None);
    for row in rows.iter().filter(|row| row.family.has_visible_answer()) {
        assert!(row.scores[0].misses.len() <= 1, "{}: {:?}", row.family.name, row.scores[0].misses);
    }
    let [ours, kubelets] = [0, 1].map(|guard| super::score::total(&rows, guard).share_right());
    assert!(ours >= 0.99 && ours > kubelets, "{ours} against {kubelets}");
}
