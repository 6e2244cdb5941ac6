//! What an agent checks about itself, and what mends each failure.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Kill,
    Cgroups,
    Disks,
    Layers,
}

impl Check {
    pub const ALL: [Self; 4] = [Self::Kill, Self::Cgroups, Self::Disks, Self::Layers];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kill => "kill",
            Self::Cgroups => "cgroups",
            Self::Disks => "disks",
            Self::Layers => "layers",
        }
    }

    pub fn failed(self, problem: impl Into<String>, remedy: &str) -> FailedCheck {
        FailedCheck { check: self.name().into(), problem: problem.into(), remedy: remedy.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedCheck {
    /// Text, so that a command can read the report of a newer agent.
    pub check: String,
    pub problem: String,
    pub remedy: String,
}

impl fmt::Display for FailedCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.problem, self.remedy)
    }
}

/// A part of the node without which an agent is not ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodePart {
    Memory,
    Cgroups,
    KubeletDisk,
    RuntimeDisk,
    Volumes,
    Logs,
}

impl NodePart {
    pub fn unseen(self) -> FailedCheck {
        let set = |path| format!("set the chart's platform, or agent.paths.{path}");
        let mount = |path| format!("mount the node's {path} there, as the chart does");
        let (check, what, remedy) = match self {
            Self::Memory => (Check::Cgroups, "the node's memory (--proc-root)", mount("/proc")),
            Self::Cgroups => {
                (Check::Cgroups, "the pods' cgroups (--cgroup-root)", mount("/sys/fs/cgroup"))
            }
            Self::KubeletDisk => {
                (Check::Disks, "the kubelet's disk (--nodefs-path)", set("nodefs"))
            }
            Self::RuntimeDisk => {
                (Check::Disks, "the runtime's disk (--imagefs-path)", set("imagefs"))
            }
            Self::Volumes => (Check::Disks, "the pods' volumes (--nodefs-path)", set("nodefs")),
            Self::Logs => (Check::Disks, "the pods' logs (--pod-logs-path)", set("podLogs")),
        };
        check.failed(format!("cannot see {what}"), &remedy)
    }
}
