use serde_json::{Value, json};

use super::super::flags::tests::parse;
use super::*;

const FILE: &str = "
current-context: a
contexts:
- {name: a, context: {cluster: a, user: a, namespace: team}}
- {name: b, context: {cluster: b, user: b}}
clusters:
- {name: a, cluster: {server: 'https://a.test', tls-server-name: inner.test}}
- {name: b, cluster: {server: 'https://b.test', insecure-skip-tls-verify: true}}
users:
- {name: a, user: {client-certificate-data: YQ==, client-key-data: Yg==}}
- {name: b, user: {token: of-b}}
";

fn config(words: &str) -> Result<Config, ConfigError> {
    select(&parse(words).unwrap(), Kubeconfig::from_yaml(FILE).unwrap()).map(Option::unwrap)
}

fn user(words: &str) -> Value {
    json!(config(words).unwrap().auth_info)
}

#[test]
fn the_flags_select_the_server() {
    for (words, url) in [
        ("", "https://a.test/"),
        ("--context= --cluster= --server= --user= --token= --as=", "https://a.test/"),
        ("--context b", "https://b.test/"),
        ("--context b --cluster a", "https://a.test/"),
        ("--context b -s https://c.test:6443", "https://c.test:6443/"),
        ("-s=localhost:8001", "http://localhost:8001/"),
    ] {
        assert_eq!(config(words).unwrap().cluster_url.to_string(), url, "{words}");
    }
    assert_eq!(config("--cluster b").unwrap().default_namespace, "team");
    let without_file = |words| select(&parse(words).unwrap(), Kubeconfig::default()).unwrap();
    assert_eq!(without_file("-s https://c.test").unwrap().cluster_url, "https://c.test/");
    assert!(without_file("--token t").is_none());
}

#[test]
fn the_flags_say_how_the_server_is_checked() {
    let name = |words| config(words).unwrap().tls_server_name;
    assert_eq!(name("").as_deref(), Some("inner.test"));
    assert_eq!(name("--tls-server-name x.test").as_deref(), Some("x.test"));
    assert_eq!(name("-s https://c.test"), None);
    let skips = |words| config(words).unwrap().accept_invalid_certs;
    assert!(skips("--insecure-skip-tls-verify") && skips("--context b"));
    assert!(!skips("--context b --insecure-skip-tls-verify=false"));
    assert!(!skips("--context b --certificate-authority /dev/null"));
}

#[test]
fn credentials_in_flags_replace_the_stored_ones() {
    assert_eq!(user("--user b"), json!({"token": "of-b"}));
    assert_eq!(user("--token -t"), json!({"token": "-t"}));
    assert_eq!(user("--context b --username u"), json!({"username": "u", "password": ""}));
    assert_eq!(
        user("--context b --client-certificate c --client-key k"),
        json!({"client-certificate": "c", "client-key": "k"})
    );
    assert_eq!(
        user("--client-key k"),
        json!({"client-certificate-data": "YQ==", "client-key": "k"})
    );
    assert_eq!(
        user("--user b --as u --as-uid 1 --as-group x,y --as-group z"),
        json!({"token": "of-b", "as": "u", "as-uid": "1", "as-groups": ["x,y", "z"]})
    );
    assert_eq!(user("--context b -s http://localhost:8001 --as u"), json!({"as": "u"}));
}

#[test]
fn a_flag_that_cannot_take_effect_is_refused() {
    for (words, complaint) in [
        ("--context c", "no context \"c\""),
        ("--cluster c", "no cluster \"c\""),
        ("--cluster c -s https://c.test", "no cluster \"c\""),
        ("--user c", "no user \"c\""),
        ("--as-group g", "need --as"),
        ("--as-uid 1", "need --as"),
        ("--password p", "needs --username"),
        ("--token t --username u", "not both"),
        ("--certificate-authority c --insecure-skip-tls-verify", "not both"),
        ("--token t -s c.test:6443", "https://"),
        ("--user b -s http://c.test", "https://"),
    ] {
        let error = config(words).unwrap_err().to_string();
        assert!(error.contains(complaint), "{words}: {error}");
    }
    let empty = load(&parse("--kubeconfig /dev/null").unwrap());
    assert!(matches!(empty, Err(ConfigError::NoneSelected)));
}

#[test]
fn the_flags_hold_in_a_pod_too() {
    let mut pod = Config::new("https://pod.test".parse().unwrap());
    pod.auth_info.token_file = Some("token".into());
    let with = |words| in_pod(&parse(words).unwrap(), pod.clone()).unwrap();
    assert_eq!(json!(with("--as u").auth_info), json!({"tokenFile": "token", "as": "u"}));
    assert_eq!(json!(with("--token t").auth_info), json!({"token": "t"}));
    assert_eq!(with("--certificate-authority c").root_cert_file, Some("c".into()));
}

#[test]
fn of_several_files_the_first_wins_and_a_missing_one_is_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    for (name, text) in
        [("blank", "current-context: ''"), ("b", "current-context: b"), ("all", FILE), ("bad", "[")]
    {
        std::fs::write(path(name), text).unwrap();
    }
    let merged = merge(["missing", "blank", "b", "all"].map(path).into()).unwrap();
    let config = select(&ConnectionFlags::default(), merged).unwrap().unwrap();
    assert_eq!(config.cluster_url, "https://b.test/");
    assert!(merge(["bad", "all"].map(path).into()).is_err());
}
