//! Amounts and percentages as fields of a custom resource.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::quantity::Decimal;
use super::{QuantityError, Threshold, cel, parse_quantity, show_percentage};

const MAX_LENGTH: usize = 24;
/// 100%, in the millionths that shares are counted in.
pub const WHOLE_SHARE: u32 = 1_000_000;
/// From 0% to below 100%.
const PARTIAL_SHARE: &str = "0*([0-9]{1,2}([.][0-9]{0,4})?|[.][0-9]{1,4})%";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error(transparent)]
    Quantity(#[from] QuantityError),
    #[error("{0:?} is not a percentage such as 5% or 2.5%, with four decimals at most")]
    Percentage(String),
    #[error("{0} is over 100%")]
    OverWhole(String),
    #[error("must be below 100%; to turn a level off, set enabled: false")]
    Whole,
    #[error("{0}m means {0} thousandths; for mebibytes, write {0}Mi")]
    Thousandths(String),
    #[error("{0} is a fraction; add a suffix such as Mi, Gi or %")]
    Fraction(String),
    #[error("{0} is negative")]
    Negative(String),
    #[error("is longer than {MAX_LENGTH} characters")]
    TooLong,
    #[error("must be a number or a string")]
    Type,
}

/// Reads `2.5%` as 25,000 millionths.
pub fn parse_percentage(text: &str) -> Result<u32, AmountError> {
    match Decimal::split(text) {
        Some((number, "%")) if number.decimal_places() <= 4 => u32::try_from(number.scaled(1, 4))
            .ok()
            .filter(|share| *share <= WHOLE_SHARE)
            .ok_or_else(|| AmountError::OverWhole(text.to_owned())),
        _ => Err(AmountError::Percentage(text.to_owned())),
    }
}

/// So much of a signal: a quantity, or a percentage of its capacity below 100%.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Amount {
    written: String,
    threshold: Threshold,
}

impl Amount {
    pub fn threshold(&self) -> Threshold {
        self.threshold
    }

    pub fn is_zero(&self) -> bool {
        self.threshold.of(u64::MAX) == 0
    }

    /// Whether the suffix is one that only bytes take.
    pub fn has_byte_suffix(&self) -> bool {
        self.written.ends_with('i')
    }
}

impl FromStr for Amount {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        let written = text.to_owned();
        if text.len() > MAX_LENGTH {
            return Err(AmountError::TooLong);
        }
        if text.starts_with('-') {
            return Err(AmountError::Negative(written));
        }
        if text.ends_with('%') {
            return match parse_percentage(text)? {
                WHOLE_SHARE => Err(AmountError::Whole),
                share => Ok(Self { written, threshold: Threshold::share(share) }),
            };
        }
        let threshold = Threshold::Amount(parse_quantity(text)?.units());
        if let Some(number) = text.strip_suffix('m') {
            return Err(AmountError::Thousandths(number.to_owned()));
        }
        // 1.1Gi is no whole number of bytes either, but its meaning is plain.
        let multiplied = text.ends_with(['i', 'k', 'M', 'G', 'T', 'P', 'E']);
        if !multiplied && text.contains(['.', '-', 'u', 'n']) {
            return Err(AmountError::Fraction(written));
        }
        Ok(Self { written, threshold })
    }
}

impl TryFrom<Value> for Amount {
    type Error = AmountError;

    fn try_from(value: Value) -> Result<Self, AmountError> {
        match value {
            Value::String(text) => text.parse(),
            Value::Number(number) => number.to_string().parse(),
            _ => Err(AmountError::Type),
        }
    }
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        amount.written
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // The pattern lets `m` and 100% through, because the rules can say what to write instead.
        let quantity =
            "[+]?([0-9]+([eE][+]?[0-9]{1,9})?|([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[mkMGTPE]))";
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "maxLength": MAX_LENGTH,
            "pattern": format!("^({quantity}|([0-9]+([.][0-9]{{0,4}})?|[.][0-9]{{1,4}})%)$"),
            "x-kubernetes-validations": [
                cel::rule(
                    &format!("!{}", cel::ends_with("self", "m")),
                    "the suffix m means thousandths; for mebibytes, write Mi",
                ),
                cel::rule(
                    &format!("!{} || {} < 100.0", cel::ends_with("self", "%"), cel::number("self")),
                    &AmountError::Whole.to_string(),
                ),
            ],
        })
    }
}

/// A number of things, or a percentage of them from 0% to 100%.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "IntOrString", into = "IntOrString")]
pub enum CountOrShare {
    Count(u32),
    Share { per_million: u32 },
}

impl CountOrShare {
    /// How many that is out of `total`, rounded down.
    pub fn of(self, total: u64) -> u64 {
        match self {
            Self::Count(count) => count.into(),
            Self::Share { per_million } => Threshold::share(per_million).of(total),
        }
    }
}

impl TryFrom<IntOrString> for CountOrShare {
    type Error = AmountError;

    fn try_from(value: IntOrString) -> Result<Self, AmountError> {
        match value {
            IntOrString::String(text) => Ok(Self::Share { per_million: parse_percentage(&text)? }),
            IntOrString::Int(count) => u32::try_from(count)
                .map(Self::Count)
                .map_err(|_| AmountError::Negative(count.to_string())),
        }
    }
}

impl From<CountOrShare> for IntOrString {
    fn from(value: CountOrShare) -> Self {
        match value {
            CountOrShare::Count(count) => Self::Int(count.try_into().unwrap_or(i32::MAX)),
            CountOrShare::Share { per_million } => Self::String(show_percentage(per_million)),
        }
    }
}

impl JsonSchema for CountOrShare {
    fn schema_name() -> Cow<'static, str> {
        "CountOrShare".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "maximum": i32::MAX,
            "maxLength": MAX_LENGTH,
            "pattern": format!("^({PARTIAL_SHARE}|100([.]0{{0,4}})?%)$"),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_quantities_percentages_and_bare_numbers() {
        for (value, of_a_million) in [
            (json!("300Mi"), 300 << 20),
            (json!("1.1Gi"), 1_181_116_007),
            (json!("10k"), 10_000),
            (json!("2.5%"), 25_000),
            (json!("0.0001%"), 1),
            (json!(8_589_934_592_u64), 8 << 30),
            (json!("1e9"), 1_000_000_000),
        ] {
            let amount = Amount::try_from(value).unwrap();
            assert_eq!(amount.threshold().of(1_000_000), of_a_million, "{amount}");
        }
    }

    #[test]
    fn says_what_was_probably_meant() {
        let problem = |value: Value| Amount::try_from(value).unwrap_err().to_string();
        assert_eq!(
            problem(json!("300m")),
            "300m means 300 thousandths; for mebibytes, write 300Mi"
        );
        assert_eq!(problem(json!("101%")), "101% is over 100%");
        assert_eq!(problem(json!(-5)), "-5 is negative");
        assert!(problem(json!("100.0%")).contains("enabled: false"));
        assert!(problem(json!(0.1)).starts_with("0.1 is a fraction"));
    }

    #[test]
    fn a_count_or_share_rounds_down_and_writes_back() {
        for (value, of_25) in [(json!(3), 3), (json!("10%"), 2), (json!("100%"), 25)] {
            let read: CountOrShare = serde_json::from_value(value.clone()).unwrap();
            assert_eq!((read.of(25), json!(read)), (of_25, value));
        }
        for value in [json!(-1), json!("3"), json!("101%")] {
            assert!(serde_json::from_value::<CountOrShare>(value).is_err());
        }
    }
}
