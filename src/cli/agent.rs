//! `bailiff agent`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use rustix::mm::{MlockAllFlags, mlockall};

use super::connection::ConnectionFlags;
use super::install::DEFAULT_NAMESPACE;
use super::logging::LogFormat;
use super::policy::read_policy_file;
use crate::agent::{self, EvictionNoticeOptions, Options, PluginAuth, PluginOptions, PolicyFile};
use crate::api::{NameKind, parse_duration};
use crate::interruptions::MetadataUrl;
use crate::node::Roots;

#[derive(clap::Args)]
pub struct AgentArgs {
    /// The node that this agent runs on
    #[arg(long, env = "NODE_NAME", value_name = "NAME", required_unless_present = "standalone")]
    node_name: Option<String>,
    /// Watch this machine, with its process groups as the pods. Needs no cluster and no root, and touches nothing
    #[arg(long)]
    pub standalone: bool,
    /// Read the policy from this file and follow its changes, instead of using EvictionPolicy objects
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Suggest where the policy says Enforce. For an agent that has no right to evict or kill
    #[arg(long)]
    suggest_only: bool,
    /// Let a policy slow a fast leak through memory.high. It needs cgroup v2, mounted writable
    #[arg(long, conflicts_with_all = ["suggest_only", "standalone"])]
    throttle: bool,
    /// Give eviction notices in Katalyst's files, in this directory. Pods expect the node's /opt/katalyst
    #[arg(long, value_name = "DIR", conflicts_with_all = ["suggest_only", "standalone"])]
    eviction_notice_dir: Option<PathBuf>,
    /// Give eviction notices in the pod annotation bailiff.dev/eviction-notice
    #[arg(long, conflicts_with_all = ["suggest_only", "standalone"])]
    eviction_notice_annotation: bool,
    /// Give NoSchedule taints keys that do not keep cluster-autoscaler from adding nodes
    #[arg(long)]
    autoscaler_taints: bool,
    /// Where to serve /metrics, /explain, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9743")]
    listen: SocketAddr,
    /// The namespace of bailiff's own pods
    #[arg(short, long, env = "POD_NAMESPACE", default_value = DEFAULT_NAMESPACE)]
    namespace: String,
    /// Pod labels that the victim counters carry
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    metric_pod_labels: Vec<String>,
    /// The cloud's metadata server. It is called only under a policy that names a provider, and never with --standalone
    #[arg(
        long,
        env = "BAILIFF_METADATA_URL",
        value_name = "URL",
        default_value = "http://169.254.169.254"
    )]
    metadata_url: MetadataUrl,
    /// How to write the log; RUST_LOG says how much
    #[arg(long, value_enum, default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten, next_help_heading = "Host paths")]
    paths: Paths,
    #[command(flatten, next_help_heading = "Plugins")]
    plugins: PluginFlags,
}

#[derive(clap::Args)]
struct PluginFlags {
    /// Register the plugins whose sockets are in this directory, or up to two levels below it
    #[arg(long, value_name = "DIR")]
    plugin_dir: Option<PathBuf>,
    /// How often the plugins are called, from 1s to 1m
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_interval)]
    plugin_interval: Duration,
    /// How a plugin proves who it is
    #[arg(long, value_enum, default_value = "none")]
    plugin_auth: Auth,
    /// For --plugin-auth=basic: a mounted Secret, with each user's password in a file of their name
    #[arg(long, value_name = "DIR", required_if_eq("plugin_auth", "basic"))]
    plugin_users: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Auth {
    /// The directory's permissions decide
    None,
    /// Katalyst's user and password
    Basic,
    /// A token for the audience plugins.bailiff.dev, and the RBAC verb register
    ServiceAccount,
}

fn parse_interval(text: &str) -> anyhow::Result<Duration> {
    let interval = parse_duration(text)?;
    let allowed = Duration::from_secs(1)..=Duration::from_secs(60);
    anyhow::ensure!(allowed.contains(&interval), "must be from 1s to 1m");
    Ok(interval)
}

impl PluginFlags {
    fn options(self) -> anyhow::Result<Option<PluginOptions>> {
        let auth = match (self.plugin_auth, self.plugin_users) {
            (Auth::Basic, Some(users)) => PluginAuth::Basic(users),
            (Auth::None, None) => PluginAuth::None,
            (Auth::ServiceAccount, None) => PluginAuth::ServiceAccount,
            _ => anyhow::bail!("--plugin-users and --plugin-auth=basic go together"),
        };
        let interval = self.plugin_interval;
        Ok(self.plugin_dir.map(|directory| PluginOptions { directory, interval, auth }))
    }
}

#[derive(clap::Args)]
struct Paths {
    /// The host's /proc
    #[arg(long, value_name = "DIR", default_value = "/proc")]
    proc_root: PathBuf,
    /// The host's cgroup mount
    #[arg(long, value_name = "DIR", default_value = "/sys/fs/cgroup")]
    cgroup_root: PathBuf,
    /// The kubelet's directory
    #[arg(
        long,
        value_name = "DIR",
        default_value = "/var/lib/kubelet",
        default_value_if("standalone", "true", "/")
    )]
    nodefs_path: PathBuf,
    /// The container runtime's directory
    #[arg(
        long,
        value_name = "DIR",
        default_value = "/var/lib/containerd",
        default_value_if("standalone", "true", "/")
    )]
    imagefs_path: PathBuf,
    /// Where the writable layers lie, if not below --imagefs-path
    #[arg(long, value_name = "DIR")]
    containerfs_path: Option<PathBuf>,
    /// The pods' logs
    #[arg(long, value_name = "DIR", default_value = "/var/log/pods")]
    pod_logs_path: PathBuf,
    /// Holds the kill journal and the checkpoint. It should be a tmpfs that outlives the agent
    #[arg(long, value_name = "DIR", default_value = "/run/bailiff")]
    state_dir: PathBuf,
}

impl AgentArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self { paths, .. } = self;
        let node_name = self.node_name.unwrap_or_else(|| "standalone".into());
        NameKind::Object.check("--node-name", &node_name)?;
        let policy_file = (self.policy)
            .map(|path| {
                read_policy_file(&path).map(|first| PolicyFile {
                    path,
                    read: read_policy_file,
                    first,
                })
            })
            .transpose()?;
        let options = Options {
            node_name,
            namespace: self.namespace,
            listen: self.listen,
            roots: Roots {
                proc: paths.proc_root,
                cgroup: paths.cgroup_root,
                nodefs: paths.nodefs_path,
                imagefs: paths.imagefs_path,
                containerfs: paths.containerfs_path,
                pod_logs: paths.pod_logs_path,
            },
            state_dir: paths.state_dir,
            metadata_url: self.metadata_url,
            policy_file,
            plugins: self.plugins.options()?,
            suggest_only: self.suggest_only,
            throttle: self.throttle,
            eviction_notices: EvictionNoticeOptions {
                directory: self.eviction_notice_dir,
                annotation: self.eviction_notice_annotation,
            },
            autoscaler_taints: self.autoscaler_taints,
            metric_pod_labels: self
                .metric_pod_labels
                .into_iter()
                .filter(|key| !key.is_empty())
                .collect(),
        };
        // Before any thread is started, whose stack would be locked too.
        let locked = if self.standalone { Ok(()) } else { mlockall(MlockAllFlags::CURRENT) };
        let _log = self.log_format.start();
        if let Err(error) = locked {
            tracing::info!(%error, "cannot lock the program in memory without IPC_LOCK; a thrashing node may slow it");
        }
        if self.standalone {
            agent::run_standalone(options).await?;
        } else {
            agent::run(options, self.connection.connect().await?).await?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
