//! Whether the installed CRDs know every field that this program does.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;

use super::findings::DoctorFindings;
use crate::api::field_paths;
use crate::model::some_of;

const APPLY: &str = "run: kubectl apply --server-side --force-conflicts -f deploy/crds";

pub fn compare(
    wanted: &CustomResourceDefinition,
    installed: Option<&CustomResourceDefinition>,
    findings: &mut DoctorFindings,
) {
    let name = wanted.name_any();
    let Some(installed) = installed.map(field_paths) else {
        return findings.fault("crds", &name, "the CRD is not installed", APPLY);
    };
    let wanted = field_paths(wanted);
    let is_missing = |path: &&String| !installed.contains(*path);
    let has_parent =
        |path: &&String| path.rsplit_once('.').is_none_or(|(above, _)| installed.contains(above));
    let missing: Vec<_> = wanted.iter().filter(is_missing).filter(has_parent).collect();
    if !missing.is_empty() {
        let problem =
            format!("the CRD is older than this program, and lacks {}", some_of(missing.iter()));
        findings.fault("crds", &name, problem, APPLY);
    }
}
