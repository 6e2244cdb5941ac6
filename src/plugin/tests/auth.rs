//! With authentication on, every failure refuses.

use base64::Engine;

use super::scripted::*;
use super::*;
use crate::plugin::BasicUsers;

fn basic(credentials: &str) -> String {
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(credentials))
}

fn token(text: &str) -> ScriptedAnswer {
    Wire::EMPTY.bytes(1, text).into()
}

fn guarded() -> (TestHost, tempfile::TempDir) {
    let users = tempfile::tempdir().unwrap();
    let files = [
        ("p", "se:cret\n"),
        ("team", "secret"),
        ("team.plugins", "other, p"),
        ("admin", "secret"),
        ("admin.plugins", "*"),
        ("stranger", "secret"),
        ("blank", ""),
    ];
    files.iter().for_each(|(key, value)| std::fs::write(users.path().join(key), value).unwrap());
    let rig = TestHost::with(|host| {
        host.authenticator = Some(Box::new(BasicUsers { directory: users.path().into() }));
        host.timing.token_lifetime = Duration::ZERO;
    });
    (rig, users)
}

#[tokio::test]
async fn every_failure_refuses_and_is_counted_by_reason() {
    let cases = [
        (ScriptedAnswer::Status(tonic::Code::Unimplemented, ""), "get_token_failed"),
        (
            ScriptedAnswer::Status(tonic::Code::Internal, "could not refresh secret"),
            "get_token_failed",
        ),
        (token(""), "authenticate_failed"),
        (token("Bearer secret"), "authenticate_failed"),
        (token(&basic("secret")), "authenticate_failed"),
        (token(&basic("p:secret")), "authenticate_failed"),
        (token(&basic("secret:secret")), "authenticate_failed"),
        (token(&basic("blank:")), "authenticate_failed"),
        (token(&basic("admin.plugins:*")), "authenticate_failed"),
        (token(&basic("./admin:secret")), "authenticate_failed"),
        (token(&basic("stranger:secret")), "no_permission"),
    ];
    for (index, (answer, reason)) in cases.into_iter().enumerate() {
        let (mut rig, _users) = guarded();
        let plugin = ScriptedPlugin::listen(&rig.path("p"), "p");
        plugin.answer("GetToken", answer);
        rig.rounds_until(|rig| rig.is("p", Health::Refused)).await;
        let counted = rig.metric("validations_total", &[reason]);
        assert!(counted > 0.0 && counted == rig.metric("validations_total", &[]), "case {index}");
        assert!(plugin.calls("GetEvictPods").is_empty(), "case {index} was shown pods");
        assert_eq!(plugin.calls("NotifyRegistrationStatus")[0].number(1), 0);
        let logged = rig.problem("p");
        assert!(!logged.contains("secret") && !logged.contains("c2Vj"), "{logged}");
    }
}

#[tokio::test]
async fn a_user_is_let_in_until_the_secret_drops_them() {
    for (user, password) in [("p", "se:cret"), ("team", "secret"), ("admin", "secret")] {
        let (mut rig, users) = guarded();
        let plugin = ScriptedPlugin::listen(&rig.path("p"), "p");
        plugin.answer(
            "GetToken",
            token(&basic(&format!("{user}:{password}")).replace("Basic", "bASIC")),
        );
        plugin.answer("GetEvictPods", list([entry("a")]));
        rig.rounds_until(|rig| rig.victims() == ["a"]).await;
        std::fs::remove_file(users.path().join(user)).unwrap();
        rig.rounds_until(|rig| rig.is("p", Health::Refused)).await;
        assert!(rig.victims().is_empty());
    }
}
