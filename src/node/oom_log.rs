//! The kernel's own account of its OOM kills, which alone names the process and the limit.

use std::io;
use std::path::Path;

use super::file::{KernelFile, fields};
use super::layout::{container_id, is_kubepods, pod_uid};
use crate::api::{OomLimit, OomMemory};
use crate::model::LoggedKill;

/// The newest part of the log. One report has about 5 KiB, or 100 bytes for each process of the node.
const READ_BYTES: usize = 256 << 10;
const SYSLOG_ACTION_READ_ALL: libc::c_int = 3;

pub struct OomLog {
    vmstat: KernelFile,
    count: Option<u64>,
    /// As of the last reading.
    known: Vec<LoggedKill>,
}

impl OomLog {
    /// With the kills that are in the log already. It needs CAP_SYSLOG.
    pub fn open(proc_root: &Path) -> io::Result<(Self, Vec<LoggedKill>)> {
        let vmstat = KernelFile::new(proc_root.join("vmstat"));
        let mut log = Self { vmstat, count: None, known: Vec::new() };
        log.count = log.count();
        log.known = parse(&read_log()?);
        let known = log.known.clone();
        Ok((log, known))
    }

    /// The kills since the last call. The log is read only if the kernel's count has moved.
    pub fn news(&mut self) -> io::Result<Vec<LoggedKill>> {
        let count = self.count();
        if std::mem::replace(&mut self.count, count) == count {
            return Ok(Vec::new());
        }
        let earlier = std::mem::replace(&mut self.known, parse(&read_log()?));
        let is_new = |kill: &&LoggedKill| earlier.iter().all(|it| it.line != kill.line);
        Ok(self.known.iter().filter(is_new).cloned().collect())
    }

    fn count(&mut self) -> Option<u64> {
        self.vmstat.parse(|text| fields(text, ["oom_kill"])[0]).ok()
    }
}

/// `/dev/kmsg` would need a privileged container.
#[allow(unsafe_code)]
fn read_log() -> io::Result<String> {
    let mut bytes = vec![0u8; READ_BYTES];
    // SAFETY: the kernel writes at most the given length, which is the buffer's.
    let length = unsafe {
        libc::klogctl(SYSLOG_ACTION_READ_ALL, bytes.as_mut_ptr().cast(), READ_BYTES as libc::c_int)
    };
    bytes.truncate(length.try_into().map_err(|_| io::Error::last_os_error())?);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Without the level, and the time and the caller in brackets.
fn message(line: &str) -> &str {
    let mut rest = line.split_once('>').map_or(line, |(_, rest)| rest);
    while let Some((_, after)) = rest.strip_prefix('[').and_then(|it| it.split_once(']')) {
        rest = after;
    }
    rest.trim_start()
}

/// The kills in pods. A group that is killed together has one report, and so counts once.
pub(super) fn parse(log: &str) -> Vec<LoggedKill> {
    // Processes can write to the log too, but not with the kernel's levels, 0 to 7.
    let is_kernels = |line: &&str| matches!(line.as_bytes(), [b'<', b'0'..=b'7', b'>', ..]);
    let lines: Vec<_> = log.lines().filter(is_kernels).collect();
    let (mut kills, mut report_began) = (Vec::new(), 0);
    for (index, line) in lines.iter().enumerate() {
        if message(line).contains(" invoked oom-killer: ") {
            report_began = index;
        } else if let Some(summary) = message(line).strip_prefix("oom-kill:") {
            let (before, after) = (&lines[report_began..index], &lines[index..]);
            kills.extend(kill(summary).map(|kill| LoggedKill {
                line: (*line).into(),
                memory: cgroup_memory(before).or_else(|| process_memory(after)),
                ..kill
            }));
            report_began = index;
        }
    }
    kills
}

fn kill(summary: &str) -> Option<LoggedKill> {
    // A process chooses its own name, so that is cut out before the fields are split.
    let (summary, process) = summary.rsplit_once(",pid=")?.0.split_once(",task=")?;
    let path = |key: &str| {
        let path = summary.split(',').find_map(|field| field.strip_prefix(key))?;
        Some(path.split('/').collect::<Vec<_>>())
    };
    let task = path("task_memcg=")?;
    let kubepods = task.iter().position(|name| is_kubepods(name))?;
    let (pod, uid) = (kubepods..task.len()).find_map(|at| Some((at, pod_uid(task[at])?)))?;
    let limit = match path("oom_memcg=").map(|limited| limited.len() - 1) {
        Some(depth) if depth > pod => OomLimit::Container,
        Some(depth) if depth == pod => OomLimit::Pod,
        Some(depth) if depth >= kubepods => OomLimit::AllPods,
        _ => OomLimit::Node,
    };
    Some(LoggedKill {
        line: String::new(),
        uid_on_node: uid,
        container_id: container_id(task.get(pod + 1)?)?.into(),
        process: process.into(),
        limit,
        memory: None,
    })
}

fn signed(amounts: [u64; 4]) -> OomMemory {
    let [anonymous, shared, page_cache, kernel] =
        amounts.map(|it| it.try_into().unwrap_or(i64::MAX));
    OomMemory { anonymous, shared, page_cache, kernel }
}

fn kibibytes(text: &str, key: &str) -> Option<u64> {
    text.rsplit_once(key)?.1.split_once("kB")?.0.parse::<u64>().ok()?.checked_mul(1024)
}

/// From the dump of `memory.stat`, which has the keys of cgroup v2 or, on newer kernels with v1, its own.
fn cgroup_memory(report: &[&str]) -> Option<OomMemory> {
    let messages = || report.iter().map(|line| message(line));
    let stat = messages().skip_while(|line| !line.starts_with("Memory cgroup stats for "));
    let stat =
        stat.take_while(|line| !line.starts_with("Tasks state")).collect::<Vec<_>>().join("\n");
    let [rss, anon, total_shmem, shmem, cache, file] =
        fields(&stat, ["total_rss", "anon", "total_shmem", "shmem", "total_cache", "file"]);
    let [kernel, slab, sockets] = fields(&stat, ["kernel", "slab", "sock"]);
    let of_v1 = messages().find_map(|line| kibibytes(line, "kmem: usage "));
    let kernel = of_v1.or(kernel).or(slab).unwrap_or(0).saturating_add(sockets.unwrap_or(0));
    let shared = total_shmem.or(shmem).unwrap_or(0);
    Some(signed([rss.or(anon)?, shared, cache.or(file)?.saturating_sub(shared), kernel]))
}

fn process_memory(rest: &[&str]) -> Option<OomMemory> {
    let line = rest.iter().take(3).find(|line| line.contains(": Killed process "))?;
    let [anonymous, shared, files, tables] =
        ["anon-rss:", "shmem-rss:", "file-rss:", "pgtables:"].map(|key| kibibytes(line, key));
    Some(signed([anonymous?, shared?, files?, tables.unwrap_or(0)]))
}
