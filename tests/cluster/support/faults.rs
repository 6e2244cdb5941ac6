//! Things that go wrong on one node. Each is undone when the scene ends.

use serde_json::Value;

use super::command::Background;
use super::{BAILIFF, Run, SYSTEM_NAMESPACE, Scene, get, lab_file, on_node, program, until};

/// In a script for the node: the agent's PID.
pub const AGENT_PID: &str = "$(pgrep -f '^/bailiff agent')";

impl Scene {
    /// Runs a script on the scene's node.
    pub fn sh(&self, script: &str) -> Run {
        on_node(&self.node, script)
    }

    /// Starts a [`super::Hog`] that has `-w`, and returns the command that lets it go on.
    pub fn primed(&self, hog: super::Hog) -> Run {
        let log = format!("/var/log/pods/{}_{}_*/hog/0.log", self.namespace, hog.name);
        let words = super::items(&hog.spec["containers"][0]["command"]).iter();
        let command = words.filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
        self.launch([hog]);
        until("the hog waits", || self.sh(&format!("grep -q waiting {log}")).output().is_ok());
        self.prod(&command)
    }

    /// The command that lets the waiting hogs with this command line go on.
    pub fn prod(&self, command: &str) -> Run {
        self.sh(&format!("kill -USR1 $({})", pids_of(command)))
    }

    /// Whether a process with this command line is on the node. It works without the API server.
    pub fn runs(&self, command: &str) -> bool {
        self.sh(&pids_of(command)).output().is_ok()
    }

    /// The kernel's OOM kills on this node. Compare two answers of one scene.
    pub fn kernel_oom_kills(&self) -> String {
        if self.node == "vm" {
            return self.sh("grep '^oom_kill ' /proc/vmstat").succeeds();
        }
        // The other nodes share one kernel and so that count, but its log names each kill's cgroup.
        let log = program("dmesg", "").succeeds();
        let time = |line: &str| line.strip_prefix('[')?.split_once(']')?.0.trim().parse().ok();
        let since = *self.kernel_log_seen.get_or_init(|| log.lines().rev().find_map(time).unwrap());
        let cgroup = format!("-{}/kubepods", self.node);
        let kills = log.lines().filter(|it| it.contains("oom-kill:") && it.contains(&cgroup));
        kills.filter(|line| time(line) > Some(since)).collect()
    }

    pub fn agent_pod(&self) -> Value {
        get(&format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods/{}", self.agent().pod))
            .expect("the agent's pod exists")
    }

    /// Drops all that the API server sends to the agent, with no reset. Returns the way back.
    pub fn cut_off_agent(&self) -> Run {
        let pod = self.agent_pod();
        let route = format!("blackhole {}/32", pod["status"]["podIP"].as_str().expect("it runs"));
        let restore = || program("sh", "-c").arg(&format!("ip route del {route} || true"));
        self.afterwards(restore());
        program("ip", &format!("route add {route}")).succeeds();
        restore()
    }

    pub fn kill_agent(&self) {
        self.sh(&format!("kill -KILL {AGENT_PID}")).succeeds();
    }

    /// A token of the agents' service account, which lasts as long as the object that it is bound to.
    pub fn agent_token(&self, kind: &str, name: &str) -> String {
        let bound = format!("--bound-object-kind {kind} --bound-object-name {name}");
        super::kubectl(&format!("-n {SYSTEM_NAMESPACE} create token bailiff-agent {bound}"))
            .succeeds()
    }

    /// An agent as a host process of the node, with a policy file and a token file. The chart's
    /// agent is cut off, or each would undo the other's marks.
    pub fn plain_agent(&self, spec: Value, token: &str) -> Background {
        let off = serde_json::json!({"enabled": false});
        self.policy(serde_json::json!({"signals": {"memory.available": off, "allocatableMemory.available": off}}));
        drop(self.cut_off_agent());
        let file = |name| lab_file(&format!("{}.{name}", self.namespace)).display().to_string();
        let mut config = super::kubectl("config view --raw --output json").json();
        config["users"][0]["user"] = serde_json::json!({"tokenFile": file("token")});
        let policy = self.policy_manifest(spec);
        for (name, text) in
            [("token", token), ("conf", &config.to_string()), ("policy", &policy.to_string())]
        {
            std::fs::write(file(name), text).expect("the lab's folder is writable");
        }
        let (binary, node) = (BAILIFF, &self.node);
        let (conf, policy, state) = (file("conf"), file("policy"), file("state"));
        self.sh(&format!(
            "exec {binary} agent --node-name {node} --kubeconfig {conf} --policy {policy} \
             --state-dir {state} 2>{state}.log"
        ))
        .spawn()
    }
}

/// Busybox has no pgrep, and a zombie has no command line.
fn pids_of(command: &str) -> String {
    let command = command.replace('/', r"\/");
    format!(
        "ps -A -o pid,args | awk '/^ *[0-9]+ {command}/ {{print $1; found = 1}} END {{exit !found}}'"
    )
}
