//! `bailiff agent --standalone`, run as a user would run it.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, FileType, Mode, mknodat};
use serde_json::Value;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);
const NOBODY: u32 = 65534;

/// A process that ends with its test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

struct Agent {
    process: Running,
    log: Receiver<Value>,
    address: String,
}

impl Agent {
    fn start(mut command: Command, args: &[&str]) -> Self {
        command
            .args(["agent", "--standalone", "--log-format", "json", "--listen", "127.0.0.1:0"])
            .args(args);
        let mut process = Running(command.env_clear().stderr(Stdio::piped()).spawn().unwrap());
        let (lines, log) = mpsc::channel();
        let stderr = BufReader::new(process.0.stderr.take().unwrap());
        std::thread::spawn(move || {
            stderr
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| lines.send(serde_json::from_str(&line).expect(&line)))
        });
        let mut agent = Self { process, log, address: String::new() };
        agent.address = agent.logs("serving").rsplit("http://").next().unwrap().into();
        agent
    }

    /// The next message that holds `words`.
    fn logs(&self, words: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let line = self
                .log
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
                .expect(words);
            let message = line["message"].as_str().unwrap();
            println!("{message}");
            if message.contains(words) {
                return message.into();
            }
        }
    }

    /// The whole HTTP reply, once it holds `words`.
    fn serves(&self, path: &str, words: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let (mut stream, mut reply) =
                (TcpStream::connect(&self.address).unwrap(), String::new());
            write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
            stream.read_to_string(&mut reply).unwrap();
            if reply.contains(words) {
                return reply;
            }
            assert!(Instant::now() < deadline, "{path} never held {words}:\n{reply}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

fn bailiff() -> Command {
    Command::new(env!("CARGO_BIN_EXE_bailiff"))
}

/// A made-up /proc of a 4Gi machine, with a policy file in it.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let machine = Self(TempDir::new().unwrap());
        machine.leave_available(1000);
        machine.set_threshold("300Mi");
        machine
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(Path::new(&self.path(name)).parent().unwrap()).unwrap();
        fs::write(self.path("next"), text).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    fn leave_available(&self, mib: u64) {
        self.write("meminfo", &format!("MemTotal: 4194304 kB\nMemAvailable: {} kB\n", mib << 10));
    }

    fn let_hold(&self, pid: u32, mib: u64) {
        let kib = mib << 10;
        self.write(
            &format!("{pid}/stat"),
            &fs::read_to_string(format!("/proc/{pid}/stat")).unwrap(),
        );
        self.write(
            &format!("{pid}/status"),
            &format!("Uid: 0\nVmRSS: {kib} kB\nRssAnon: {kib} kB\nRssShmem: 0 kB\n"),
        );
    }

    fn set_threshold(&self, threshold: &str) {
        let spec = format!(
            "{{mode: Enforce, signals: {{memory.available: {{hard: {{threshold: {threshold}}}}}}}}}"
        );
        self.write("policy.yaml", &format!("apiVersion: bailiff.dev/v1alpha1\nkind: EvictionPolicy\nmetadata: {{name: p}}\nspec: {spec}\n"));
    }

    fn agent(&self) -> Agent {
        let root = self.path("");
        let agent = Agent::start(
            bailiff(),
            &["--proc-root", &root, "--cgroup-root", &root, "--policy", &self.path("policy.yaml")],
        );
        agent.serves("/readyz", "200 OK");
        agent
    }
}

#[test]
fn it_watches_this_machine_without_root_and_stops_on_sigterm() {
    let dir = TempDir::new().unwrap();
    let mut command = bailiff();
    if rustix::process::geteuid().is_root() {
        // Root's build folder may be closed to others.
        let copy = dir.path().join("bailiff");
        assert!(
            Command::new("cp").arg(command.get_program()).arg(&copy).status().unwrap().success()
        );
        fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o755)).unwrap();
        command = Command::new(copy);
        command.uid(NOBODY).gid(NOBODY);
    }
    let mut agent = Agent::start(command, &[]);
    agent.logs("memory.available ");
    for signal in ["memory.available", "pid.available", "nodefs.available"] {
        agent.serves("/metrics", &format!("{{accounting=\"Kernel\",signal=\"{signal}\"}}"));
    }
    let pid = rustix::process::Pid::from_child(&agent.process.0);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    assert!(agent.process.0.wait().unwrap().success());
}

#[test]
fn a_leak_is_named_and_left_alive_even_under_enforce() {
    let machine = Machine::new();
    let mut leak = Running(Command::new("sleep").arg("600").process_group(0).spawn().unwrap());
    machine.let_hold(leak.0.id(), 10);
    let agent = machine.agent();
    machine.let_hold(leak.0.id(), 810);
    machine.leave_available(200);

    let verdict = agent.logs("Dry run: would kill");
    let why = "memory.available is 200Mi, below the hard threshold of 300Mi. It grew from 10Mi to 810Mi in ";
    assert!(verdict.contains(&format!("-{}. {why}", leak.0.id())), "{verdict}");
    let counted = r#"bailiff_dryrun_victims_total{level="hard",method="Kill",source="memory.available",victim_namespace="root"} 1"#;
    assert!(!agent.serves("/metrics", counted).contains("bailiff_victims_total"));
    assert!(leak.0.try_wait().unwrap().is_none());
}

#[test]
fn the_policy_file_is_followed_and_a_bad_version_changes_nothing() {
    let threshold = |mib: u64| {
        format!(
            r#"bailiff_signal_threshold_bytes{{level="hard",signal="memory.available"}} {}"#,
            mib << 20
        )
    };
    let machine = Machine::new();
    let agent = machine.agent();
    machine.set_threshold("400Mi");
    agent.serves("/metrics", &threshold(400));

    machine.set_threshold("300m");
    let complaint = agent.logs("stays in force");
    assert!(complaint.contains("spec.signals[memory.available].hard.threshold"), "{complaint}");
    assert!(agent.serves("/metrics", "bailiff_policy_valid 0").contains(&threshold(400)));

    let refused = bailiff()
        .args(["agent", "--standalone", "--policy", &machine.path("policy.yaml")])
        .output()
        .unwrap();
    assert!(
        !refused.status.success()
            && String::from_utf8_lossy(&refused.stderr).contains("write 300Mi")
    );
}

#[test]
fn a_lost_reading_is_no_series_and_a_stalled_one_is_unhealthy() {
    let machine = Machine::new();
    let agent = machine.agent();
    agent.serves("/metrics", "bailiff_signal_available_bytes");
    let gauges_of_memory = || {
        let metrics = agent.serves("/metrics", "bailiff_running_pods");
        let lines = metrics.lines().filter(|line| line.contains("memory.available"));
        lines.filter(|line| !line.contains("_total{")).count()
    };
    assert!(gauges_of_memory() > 0);

    fs::remove_file(machine.path("meminfo")).unwrap();
    agent.serves("/readyz", "cannot see the node's memory (--proc-root)");
    assert_eq!(gauges_of_memory(), 0);

    // Opening a pipe that nobody writes to hangs.
    mknodat(CWD, machine.path("meminfo"), FileType::Fifo, Mode::RUSR, 0).unwrap();
    assert!(agent.serves("/healthz", "503").contains("sampling has stalled"));
    assert!(agent.serves("/readyz", "503").contains("sampling has stalled"));
}

#[test]
fn stalled_clients_cost_little_memory_and_are_dropped_while_health_checks_pass() {
    let machine = Machine::new();
    let agent = machine.agent();
    let own_kib = || {
        let process = procfs::process::Process::new(agent.process.0.id() as i32).unwrap();
        process.status().unwrap().rssanon.unwrap()
    };
    agent.serves("/metrics", "bailiff_running_pods");
    let before = own_kib();
    let head = |kib: usize| format!("GET /metrics HTTP/1.1\r\nX-Pad: {}", "a".repeat(kib << 10));
    let half_a_body = "POST /metrics HTTP/1.1\r\nContent-Length: 9\r\n\r\na".to_owned();
    let never_read = "GET /metrics HTTP/1.1\r\n\r\n".repeat(100);
    let mut stalled = Vec::new();
    for text in [head(350), head(15), String::new(), half_a_body, never_read] {
        for _ in 0..100 {
            let mut stream = TcpStream::connect(&agent.address).unwrap();
            // The agent may refuse before it has read all.
            let _ = stream.write_all(text.as_bytes());
            stalled.push(stream);
        }
        agent.serves("/healthz", "200 OK");
        agent.serves("/metrics", "bailiff_running_pods");
        let grown = own_kib().saturating_sub(before);
        assert!(grown < 6 << 10, "the agent has grown by {grown} KiB");
    }
    for mut stream in stalled {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let end = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert_ne!(end, Err(std::io::ErrorKind::WouldBlock), "a stalled client was kept");
    }
}

/// Starts a program of the workspace as a plugin.
fn plugin(program: &str, args: &[&str], directory: &Path) -> Running {
    let path = Path::new(env!("CARGO_BIN_EXE_bailiff")).with_file_name(program);
    let started = Command::new(path).args(args).env("BAILIFF_PLUGIN_DIR", directory).spawn();
    Running(started.expect("`cargo test` builds the plugins when it is given no target"))
}

#[test]
fn the_guides_plugin_is_the_example_and_proposes_a_real_process_group() {
    let example = include_str!("../plugins/sdk/examples/too-many-tasks.rs");
    assert!(include_str!("../docs/tasks/writing-plugins.md").contains(example));

    let directory = TempDir::new().unwrap();
    let mut crowd = Command::new("sh");
    let script = "exec 3<&0; for _ in $(seq 120); do cat <&3 & done; wait";
    let crowd = crowd.args(["-c", script]).stdin(Stdio::piped()).process_group(0);
    let crowd = Running(crowd.spawn().unwrap());
    let _plugin = plugin("examples/too-many-tasks", &[], directory.path());
    let flags = ["--plugin-interval=1s", "--plugin-dir", directory.path().to_str().unwrap()];
    let agent = Agent::start(bailiff(), &flags);

    let report = agent.serves("/explain", "runs 121 tasks, and 100 are allowed");
    assert!(report.contains(&crowd.0.id().to_string()), "{report}");
    agent.logs("The plugin too-many-tasks says: runs");
    agent.serves("/metrics", r#"source="too-many-tasks""#);
}

#[test]
fn the_shipped_plugins_and_the_example_pass_the_check() {
    let directory = TempDir::new().unwrap();
    let proc = Machine::new();
    proc.write("pressure/cpu", "some avg10=90.00 avg60=0.00 avg300=0.00 total=1\n");
    proc.write("stat", "cpu 1 0 0 0\nctxt 1\nbtime 1\nprocesses 1\n");
    let cpu = ["cpu-pressure", "--for-seconds=0", "--proc-root", &proc.path("")];
    for (name, program, args, sees) in [
        ("too-many-tasks", "examples/too-many-tasks", &[][..], "3 pods: proposes 1"),
        (
            "rss-overuse",
            "bailiff-plugins",
            &["rss-overuse", "--for-seconds=0"],
            "3 pods: proposes 1",
        ),
        ("cpu-pressure", "bailiff-plugins", &cpu, "plugin-cpu-pressure:NoSchedule"),
        ("numa-memory", "bailiff-plugins", &["numa-memory"], "ThresholdMet, 250 pods"),
    ] {
        let (running, socket) = (
            plugin(program, args, directory.path()),
            directory.path().join(format!("{name}.sock")),
        );
        let deadline = Instant::now() + PATIENCE;
        while !socket.exists() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        let check = || bailiff().args(["plugin", "check"]).arg(&socket).output().unwrap();
        let printed = String::from_utf8(check().stdout).unwrap();
        assert!(
            printed.contains(sees) && printed.ends_with("failures: 0, warnings: 0\n"),
            "{printed}"
        );
        drop(running);
        assert_eq!(check().status.code(), Some(1));
    }
}
