//! The program as a user starts it. The agent's `standalone` tests run it against an agent.

use std::process::Command;

#[test]
fn a_bad_flag_or_directory_ends_it_with_the_cause() {
    for (arguments, cause) in [
        ("rss-overuse --ratio=0.5", "not a number from 1 to"),
        ("cpu-pressure --percent=NaN", "not a number from 1 to 100"),
        ("pid-overuse --max-tasks=0", "0 is not in 1.."),
        ("kernel-tables --min-share=0", "not a number from 1 to 100"),
        ("network --nic=eth0,eth1", "not the name of one interface"),
        ("network --nic=eth0=10G", "not a number from 1 to"),
        ("numa-memory", "cannot listen on /dev/null/numa-memory.sock"),
    ] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bailiff-plugins"));
        command.args(arguments.split(' ')).env("BAILIFF_PLUGIN_DIR", "/dev/null");
        let output = command.output().unwrap();
        let printed = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && printed.contains(cause), "{printed}");
    }
}
