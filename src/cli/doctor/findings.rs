//! What the doctor has found. The same finding on many nodes is one line.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::Serialize;

use crate::model::{one_line, some_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum FindingSeverity {
    /// bailiff does not do what it is set to do.
    Fault,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DoctorFinding {
    severity: FindingSeverity,
    check: &'static str,
    problem: String,
    remedy: String,
}

#[derive(Serialize)]
pub struct WithSubjects<'a> {
    #[serde(flatten)]
    finding: &'a DoctorFinding,
    subjects: &'a BTreeSet<String>,
}

#[derive(Default)]
pub struct DoctorFindings {
    /// Each with the nodes or objects that it is about.
    found: BTreeMap<DoctorFinding, BTreeSet<String>>,
    is_incomplete: bool,
}

impl DoctorFindings {
    pub fn add(
        &mut self,
        severity: FindingSeverity,
        check: &'static str,
        subject: &str,
        problem: impl Display,
        remedy: &str,
    ) {
        let finding =
            DoctorFinding { severity, check, problem: problem.to_string(), remedy: remedy.into() };
        self.found.entry(finding).or_default().insert(subject.into());
    }

    pub fn fault(
        &mut self,
        check: &'static str,
        subject: &str,
        problem: impl Display,
        remedy: &str,
    ) {
        self.add(FindingSeverity::Fault, check, subject, problem, remedy);
    }

    pub fn warning(
        &mut self,
        check: &'static str,
        subject: &str,
        problem: impl Display,
        remedy: &str,
    ) {
        self.add(FindingSeverity::Warning, check, subject, problem, remedy);
    }

    pub fn unchecked(&mut self, check: &'static str, why: impl Display) {
        let remedy = "run the doctor again, with the rights that the manual lists";
        self.warning(check, "cluster", format!("this was not checked: {why}"), remedy);
        self.is_incomplete = true;
    }

    pub fn has_fault(&self) -> bool {
        self.found.keys().any(|it| it.severity == FindingSeverity::Fault)
    }

    /// Faults first.
    pub fn sorted(&self) -> Vec<WithSubjects<'_>> {
        self.found.iter().map(|(finding, subjects)| WithSubjects { finding, subjects }).collect()
    }

    pub fn text(&self) -> String {
        let lines = self.found.iter().map(
            |(DoctorFinding { severity, check, problem, remedy }, subjects)| {
                let (subjects, problem) =
                    (some_of(subjects.iter()), problem.trim().trim_end_matches('.'));
                one_line(&format!("{severity:?} ({check}) {subjects}: {problem}. Remedy: {remedy}"))
                    + "\n"
            },
        );
        let summary = match self.is_incomplete {
            true => "No fault was found, but not everything was checked.\n",
            false => "No fault was found.\n",
        };
        lines.chain((!self.has_fault()).then(|| summary.into())).collect()
    }
}
