//! What one agent's answer, or its silence, says about it.

use super::SAME_VERSION;
use super::findings::DoctorFindings;
use crate::cluster::{ReportError, Route};
use crate::model::{Health, Report};

pub fn check(
    node: &str,
    answer: &Result<(Report, Route), ReportError>,
    findings: &mut DoctorFindings,
) {
    let (report, route) = match answer {
        Ok(answer) => answer,
        Err(error) => {
            let remedy =
                "check that the node is Ready, and that you may get pods/proxy or pods/portforward";
            return findings.fault(
                "reach",
                node,
                format!("its agent is out of reach: {error}"),
                remedy,
            );
        }
    };
    if *route == Route::PortForward {
        let remedy = "for quicker answers, let the API server reach port 9743 of the pods";
        let problem = "its agent answered by port-forward; the direct way is blocked or slow";
        findings.warning("reach", node, problem, remedy);
    }
    let own = env!("CARGO_PKG_VERSION");
    if report.version.as_deref() != Some(own) {
        let theirs = report.version.as_deref().unwrap_or("an older one, without self-checks");
        let problem = format!("this command has version {own}, and the agent {theirs}");
        findings.warning("versions", node, problem, SAME_VERSION);
    }
    for failed in &report.failed_checks {
        findings.fault("self-check", node, &failed.problem, &failed.remedy);
    }
    for plugin in report.plugins.iter().map(|it| &it.status) {
        if matches!(plugin.health, Health::Failing | Health::Refused) {
            let name = plugin.name.as_deref().unwrap_or(&plugin.socket);
            let problem = format!("the plugin {name} is {:?}", plugin.health);
            findings.warning(
                "plugins",
                node,
                problem,
                "run bailiff explain NODE for its last error",
            );
        }
    }
    if report.free_swap.is_some() {
        let problem = "it has swap. bailiff counts what pods may still swap as available and the kubelet does not, \
                       so the kubelet may evict first";
        let remedy = "keep the kubelet's memory threshold low, or set memoryAccounting: Kubelet in the policy";
        findings.warning("swap", node, problem, remedy);
    }
}
