//! Finds the cluster and the identity: from the flags, then the kubeconfig, then the pod.

#[cfg(test)]
mod tests;

use std::io::ErrorKind::NotFound;
use std::path::PathBuf;

use kube::Config;
use kube::config::{
    AuthInfo, Cluster, Context, InClusterError, Kubeconfig, KubeconfigError, NamedAuthInfo,
    NamedCluster, NamedContext,
};

use super::flags::{ConnectionFlags, given};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot load the kubeconfig: {0}")]
    Kubeconfig(Box<KubeconfigError>),
    #[error("the kubeconfig has no {0} {1:?}")]
    Unknown(&'static str, String),
    #[error("the kubeconfig selects no cluster; use --context, --cluster or --server")]
    NoneSelected,
    #[error("found no cluster; set KUBECONFIG or --kubeconfig (nor is this a pod: {0})")]
    NoCluster(Box<InClusterError>),
    #[error("{0}")]
    Flags(&'static str),
}

impl From<KubeconfigError> for ConfigError {
    fn from(error: KubeconfigError) -> Self {
        Self::Kubeconfig(error.into())
    }
}

pub fn load(flags: &ConnectionFlags) -> Result<Config, ConfigError> {
    let named = flags.kubeconfig.as_ref().filter(|path| !path.is_empty());
    let file = named.map_or_else(|| merge(usual_files()), |it| Ok(Kubeconfig::read_from(it)?))?;
    match select(flags, file)? {
        Some(config) => Ok(config),
        // Someone who names a file or a user does not want the pod's service account.
        None if named.is_some() || given(&flags.user).is_some() => Err(ConfigError::NoneSelected),
        None => in_pod(flags, Config::incluster().map_err(|it| ConfigError::NoCluster(it.into()))?),
    }
}

fn usual_files() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    }
}

/// As kubectl does: the first file to set something wins, and one that is missing is left out.
fn merge(paths: Vec<PathBuf>) -> Result<Kubeconfig, ConfigError> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        match Kubeconfig::read_from(path) {
            Err(KubeconfigError::ReadConfig(error, _)) if error.kind() == NotFound => {}
            file => merged = merged.merge(file?)?,
        }
        merged.current_context = given(&merged.current_context);
    }
    Ok(merged)
}

/// `None` if neither the flags nor the file name a context or a server.
fn select(flags: &ConnectionFlags, file: Kubeconfig) -> Result<Option<Config>, ConfigError> {
    let context_name = given(&flags.context).or(given(&file.current_context));
    let context = match &context_name {
        Some(name) => (file.contexts.into_iter().find(|it| it.name == *name))
            .ok_or_else(|| ConfigError::Unknown("context", name.clone()))?
            .context
            .unwrap_or_default(),
        None => Context::default(),
    };
    let cluster_name = given(&flags.cluster).unwrap_or(context.cluster);
    let cluster = match file.clusters.into_iter().find(|it| it.name == cluster_name) {
        Some(found) => found.cluster.unwrap_or_default(),
        None if given(&flags.server).or(given(&flags.cluster)).or(context_name).is_none() => {
            return Ok(None);
        }
        None if given(&flags.server).is_some() && given(&flags.cluster).is_none() => {
            Cluster::default()
        }
        None => return Err(ConfigError::Unknown("cluster", cluster_name)),
    };
    let user_name = given(&flags.user).or(context.user).unwrap_or_default();
    let user = match file.auth_infos.into_iter().find(|it| it.name == user_name) {
        None if given(&flags.user).is_some() => {
            return Err(ConfigError::Unknown("user", user_name));
        }
        found => found.and_then(|it| it.auth_info).unwrap_or_default(),
    };
    let cluster = cluster_with(flags, cluster)?;
    let is_plain = cluster.server.as_ref().is_some_and(|it| !it.starts_with("https://"));
    let user = user_with(flags, user, is_plain && given(&flags.server).is_some())?;

    // The library takes a whole file, so it gets one with a single entry of each kind, all named "".
    let context = Context { cluster: String::new(), user: Some(String::new()), ..context };
    Ok(Some(Config::try_from(Kubeconfig {
        clusters: vec![NamedCluster { cluster: Some(cluster), ..Default::default() }],
        auth_infos: vec![NamedAuthInfo { auth_info: Some(user), ..Default::default() }],
        contexts: vec![NamedContext { context: Some(context), ..Default::default() }],
        current_context: Some(String::new()),
        ..Kubeconfig::default()
    })?))
}

fn in_pod(flags: &ConnectionFlags, mut config: Config) -> Result<Config, ConfigError> {
    let cluster = cluster_with(flags, Cluster::default())?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name = cluster.tls_server_name;
    config.root_cert_file = cluster.certificate_authority.map(Into::into).or(config.root_cert_file);
    config.auth_info = user_with(flags, config.auth_info, false)?;
    Ok(config)
}

fn cluster_with(flags: &ConnectionFlags, mut cluster: Cluster) -> Result<Cluster, ConfigError> {
    if let Some(server) = given(&flags.server) {
        // kubectl, too, takes a bare address for plain HTTP.
        let scheme = if server.contains("://") { "" } else { "http://" };
        (cluster.server, cluster.tls_server_name) = (Some(format!("{scheme}{server}")), None);
    }
    cluster.tls_server_name = given(&flags.tls_server_name).or(cluster.tls_server_name);
    let authority = given(&flags.certificate_authority);
    match (authority.is_some(), flags.insecure_skip_tls_verify) {
        (true, Some(true)) => {
            return Err(ConfigError::Flags(
                "give --certificate-authority or --insecure-skip-tls-verify, not both",
            ));
        }
        (true, skip) | (false, skip @ Some(true)) => {
            cluster.certificate_authority = authority;
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = skip;
        }
        (false, Some(false)) => cluster.insecure_skip_tls_verify = None,
        (false, None) => {}
    }
    Ok(cluster)
}

/// `is_plain` says that `--server` has no TLS, so that no credentials may go there.
fn user_with(
    flags: &ConnectionFlags,
    stored: AuthInfo,
    is_plain: bool,
) -> Result<AuthInfo, ConfigError> {
    let mut user = match credentials(flags, &stored)? {
        Some(_) if is_plain => {
            return Err(ConfigError::Flags(
                "credentials need a --server that begins with https://",
            ));
        }
        Some(user) => user,
        None if is_plain && given(&flags.user).is_some() => {
            return Err(ConfigError::Flags("--user needs a --server that begins with https://"));
        }
        None if is_plain => AuthInfo::default(),
        None => stored.clone(),
    };
    let groups = Some(flags.as_group.clone()).filter(|groups| !groups.is_empty());
    user.impersonate = given(&flags.as_user).or(stored.impersonate);
    if user.impersonate.is_none() && (groups.is_some() || given(&flags.as_uid).is_some()) {
        return Err(ConfigError::Flags("--as-group and --as-uid need --as"));
    }
    user.impersonate_uid = given(&flags.as_uid).or(stored.impersonate_uid);
    user.impersonate_groups = groups.or(stored.impersonate_groups);
    user.impersonate_user_extra = stored.impersonate_user_extra;
    Ok(user)
}

/// Those of the flags, if there are any. They replace the stored ones: the API server would prefer a
/// stored certificate to `--token`. Only the missing half of a pair is taken over.
fn credentials(
    flags: &ConnectionFlags,
    stored: &AuthInfo,
) -> Result<Option<AuthInfo>, ConfigError> {
    let token = given(&flags.token);
    let (name, password) = (given(&flags.username), given(&flags.password));
    let (certificate, key) = (given(&flags.client_certificate), given(&flags.client_key));
    let (is_basic, is_certified) =
        (name.is_some() || password.is_some(), certificate.is_some() || key.is_some());
    let mut user = AuthInfo { token: token.map(Into::into), ..AuthInfo::default() };
    if is_basic {
        if user.token.is_some() {
            return Err(ConfigError::Flags("give --token or --username and --password, not both"));
        }
        let name = name.or(stored.username.clone());
        user.username = Some(name.ok_or(ConfigError::Flags("--password needs --username"))?);
        user.password =
            Some(password.map(Into::into).or(stored.password.clone()).unwrap_or_default());
    }
    if is_certified {
        user.client_certificate_data =
            stored.client_certificate_data.clone().filter(|_| certificate.is_none());
        user.client_key_data = stored.client_key_data.clone().filter(|_| key.is_none());
        user.client_certificate = certificate.or(stored.client_certificate.clone());
        user.client_key = key.or(stored.client_key.clone());
    }
    Ok((user.token.is_some() || is_basic || is_certified).then_some(user))
}
