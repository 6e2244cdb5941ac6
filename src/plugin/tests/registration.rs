//! Discovery, the handshake, replacement and reconnection.

use std::time::{Duration, SystemTime};

use super::scripted::*;
use super::*;
use crate::plugin::MAX_PLUGINS;

/// File times are coarser than a test is quick.
fn backdate(socket: &std::path::Path) {
    let tv_sec = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64 - 60;
    let time = rustix::fs::Timespec { tv_sec, tv_nsec: 0 };
    let times = rustix::fs::Timestamps { last_access: time, last_modification: time };
    rustix::fs::utimensat(rustix::fs::CWD, socket, &times, rustix::fs::AtFlags::empty()).unwrap();
}

#[tokio::test]
async fn a_plugin_comes_and_goes_with_its_socket() {
    let mut rig = TestHost::new();
    std::fs::create_dir_all(rig.path("team/a")).unwrap();
    let plugin = ScriptedPlugin::listen(&rig.path("team/a/p.sock"), "p");
    plugin.answer("GetEvictPods", list([entry("a")]));
    rig.rounds_until(|rig| rig.is("team/a/p.sock", Health::Healthy)).await;
    assert_eq!(plugin.calls("NotifyRegistrationStatus"), [Wire::EMPTY.int(1, 1)]);
    assert_eq!((rig.victims(), rig.metric("healthy", &["p"])), (vec!["a".to_owned()], 1.0));

    std::fs::remove_file(rig.path("team/a/p.sock")).unwrap();
    rig.wait(|rig| *rig.now() == Proposals::default()).await;
    assert!(!rig.registry.gather().iter().any(|family| family.name() == "bailiff_plugin_healthy"));
}

#[tokio::test]
async fn dot_files_links_and_other_files_are_passed_over() {
    let rig = TestHost::new();
    let hidden = ScriptedPlugin::listen(&rig.path(".hidden"), "hidden");
    std::os::unix::fs::symlink(rig.path(".hidden"), rig.path("link.sock")).unwrap();
    std::fs::write(rig.path("notes.sock"), "").unwrap();
    std::fs::create_dir(rig.path("litter")).unwrap();
    (0..1000).for_each(|n| std::fs::write(rig.path(&format!("litter/{n}")), "").unwrap());
    let _plugin = rig.plugin("p").await;
    assert_eq!((rig.now().plugins.len(), hidden.calls("GetInfo").len()), (1, 0));
}

#[tokio::test]
async fn a_refused_plugin_is_told_why() {
    let mut rig = TestHost::new();
    let valid = |name| info("EvictionPlugin", name, "v1alpha1");
    let cases = [
        (info("ReporterPlugin", "p", "v1alpha1"), "wrong_type", "its type is \"ReporterPlugin\""),
        (info("EvictionPlugin", "p", "v2"), "wrong_version", "the versions [v2], and not v1alpha1"),
        (valid(""), "bad_name", "not a valid plugin name"),
        (valid("two\nlines"), "bad_name", "\"two\\nlines\" is not a valid plugin name"),
        (valid(&"x".repeat(64)), "bad_name", "longer than 63"),
        (valid("memory.available"), "bad_name", "cannot have a signal's name"),
        (valid("p").bytes(3, "/somewhere/else.sock"), "bad_endpoint", "not a socket beside"),
    ];
    for (index, (info, label, cause)) in cases.into_iter().enumerate() {
        let plugin = ScriptedPlugin::listen(&rig.path(&index.to_string()), "");
        plugin.answer("GetInfo", info);
        rig.rounds_until(|rig| rig.is(&index.to_string(), Health::Refused)).await;
        let told = &plugin.calls("NotifyRegistrationStatus")[0];
        assert!(told.number(1) == 0 && told.text(2).contains(cause), "{}", told.text(2));
        assert!(rig.metric("validations_total", &[label]) > 0.0, "{label}");
        assert!(plugin.calls("GetEvictPods").is_empty());
    }
}

#[tokio::test]
async fn an_endpoint_is_looked_for_beside_the_registration_socket() {
    let mut rig = TestHost::new();
    let endpoint = ScriptedPlugin::listen(&rig.path(".service"), "unused");
    endpoint.answer("GetEvictPods", list([entry("b")]));
    let front = ScriptedPlugin::listen(&rig.path("p"), "p");
    front
        .answer("GetInfo", info("EvictionPlugin", "p", "v1alpha1").bytes(3, "/its/mount/.service"));
    rig.rounds_until(|rig| rig.victims() == ["b"]).await;
    assert!(front.calls("GetEvictPods").is_empty());
}

#[tokio::test]
async fn the_newest_socket_holds_a_name() {
    let mut rig = TestHost::new();
    let old = ScriptedPlugin::listen(&rig.path("old"), "p");
    backdate(&rig.path("old"));
    old.answer("GetEvictPods", list([entry("a")]));
    rig.rounds_until(|rig| rig.victims() == ["a"]).await;
    let new = ScriptedPlugin::listen(&rig.path("new"), "p");
    new.answer("GetEvictPods", list([entry("b")]));
    let replaced = |rig: &TestHost| rig.victims() == ["b"] && rig.is("old", Health::Refused);
    rig.rounds_until(replaced).await;
    assert_eq!(rig.problem("old"), "a newer socket has registered as p");

    rig.restart(|_| {});
    rig.rounds_until(replaced).await;

    std::fs::remove_file(rig.path("old")).unwrap();
    rig.wait(|rig| rig.status("old").is_none()).await;
    new.answer("GetEvictPods", list([entry("b"), entry("c")]));
    rig.rounds_until(|rig| rig.victims() == ["b", "c"]).await;
    assert_eq!(new.calls("GetInfo").len(), 2, "once for each run of the host");
}

#[tokio::test]
async fn a_crashed_plugin_is_failing_until_it_is_back() {
    let mut rig = TestHost::new();
    let plugin = rig.plugin("p").await;
    plugin.answer("GetEvictPods", list([entry("a")]).int(100, 1));
    rig.round("p", 2).await;
    plugin.hang_up();
    rig.rounds_until(|rig| plugin.calls("GetInfo").len() == 2 && rig.victims() == ["a"]).await;

    drop(plugin);
    rig.rounds_until(|rig| rig.problem("p") == "no connection: nothing is listening").await;
    assert!(rig.is("p", Health::Failing) && rig.victims().is_empty() && rig.path("p").exists());

    // Its socket is a new one, so the old one's back-off does not hold.
    rig.restart(|host| host.timing.min_back_off = Duration::from_secs(60));
    rig.wait(|rig| rig.is("p", Health::Failing)).await;
    backdate(&rig.path("p"));
    let _reborn = ScriptedPlugin::listen(&rig.path("p"), "p");
    rig.rounds_until(|rig| rig.is("p", Health::Healthy)).await;
}

#[tokio::test]
async fn one_plugin_too_many_waits_for_a_place() {
    let mut rig = TestHost::new();
    let mut plugins = Vec::new();
    for index in 0..=MAX_PLUGINS {
        plugins.push(rig.plugin(&format!("p{index}")).await);
    }
    assert_eq!(rig.problem("p16"), "16 plugins are registered already");
    std::fs::remove_file(rig.path("p0")).unwrap();
    rig.rounds_until(|rig| rig.is("p16", Health::Healthy)).await;
}
