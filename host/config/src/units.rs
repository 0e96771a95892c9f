//! Human-readable sizes, durations and rates.

use std::{fmt, num::NonZeroU64, time::Duration};

use serde::Deserialize;

/// Parses any TOML value from its text, so that `cpu = 30` gets an error with the expected format and not a type error.
macro_rules! impl_try_from_toml_value {
    ($($unit:ty),*) => {$(
        impl TryFrom<toml::Value> for $unit {
            type Error = String;

            fn try_from(value: toml::Value) -> Result<Self, String> {
                value.as_str().map_or_else(|| value.to_string(), Into::into).try_into()
            }
        }
    )*};
}

impl_try_from_toml_value!(Size, ConfigDuration, Rate);

/// A number of bytes, such as `"128MiB"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Size(pub u64);

impl Size {
    pub const fn from_mebibytes(count: u64) -> Self {
        Self(count << 20)
    }

    pub fn as_usize(self) -> usize {
        self.0.try_into().unwrap_or(usize::MAX)
    }
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A bare "128" would parse as bytes, but far more likely means mebibytes.
        let with_unit = Some(text.trim()).filter(|text| text.ends_with(char::is_alphabetic));
        let size = with_unit.and_then(|text| text.parse::<bytesize::ByteSize>().ok());
        size.map(|size| Self(size.0)).ok_or_else(|| format!("{text:?} is not a size with a unit, such as \"128MiB\""))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bytesize::ByteSize(self.0).display().iec().fmt(f)
    }
}

/// A duration, such as `"30s"` or `"1h 30m"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct ConfigDuration(pub Duration);

impl ConfigDuration {
    /// Effectively infinite, but small enough that adding it to an `Instant` cannot overflow.
    const MAX: Duration = Duration::from_secs(100 * 365 * 86_400);

    pub const fn from_secs(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }
}

impl TryFrom<String> for ConfigDuration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // humantime parses `M` as months, which is not what a timeout of "15M" means.
        if text.trim_end().ends_with('M') {
            return Err(format!("{text:?} could mean minutes or months: write `m` or `months`"));
        }
        match humantime::parse_duration(text.trim().to_lowercase().as_str()) {
            Ok(duration) if !duration.is_zero() => Ok(Self(duration.min(Self::MAX))),
            _ => Err(format!("{text:?} is not a positive duration, such as \"30s\" or \"15m\"")),
        }
    }
}

impl fmt::Display for ConfigDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A count per period, such as `"500/s"` or `"2000000/day"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Rate {
    pub count: NonZeroU64,
    pub period: Duration,
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parsed = text.split_once('/').and_then(|(count, period)| {
            let period = period.trim();
            let implicit_count = if period.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "1" };
            let period = ConfigDuration::try_from(format!("{implicit_count}{period}")).ok()?.0;
            Some(Self { count: count.trim().replace('_', "").parse().ok()?, period })
        });
        parsed.ok_or_else(|| format!("{text:?} is not a rate such as \"500/s\" or \"2000000/day\""))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} per {}", self.count, ConfigDuration(self.period))
    }
}
