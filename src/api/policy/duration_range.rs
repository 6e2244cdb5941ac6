//! The bounds of a field that holds a duration, for the program and for the API server.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::Value;

use crate::api::{GoDuration, PolicyError, cel};

pub struct DurationRange {
    pub field: &'static str,
    pub allowed: RangeInclusive<Duration>,
    pub message: &'static str,
}

impl DurationRange {
    pub fn check(&self, set: Option<GoDuration>) -> Result<(), PolicyError> {
        match set {
            Some(set) if !self.allowed.contains(&set.0) => {
                Err(PolicyError::new(self.field, self.message))
            }
            _ => Ok(()),
        }
    }

    pub fn rule(&self) -> Value {
        let field = self.field;
        let [shortest, longest] =
            [self.allowed.start(), self.allowed.end()].map(|it| GoDuration(*it));
        let within = format!(
            "!has(self.{field}) || (duration(self.{field}) >= duration('{shortest}')
                                    && duration(self.{field}) <= duration('{longest}'))"
        );
        cel::rule_at(&format!(".{field}"), &within, self.message)
    }
}
