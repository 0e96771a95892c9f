//! Media type matching.

/// Whether any of `modes`, which may be `*/*` or `type/*`, matches `media_type`. Parameters and case are ignored.
pub fn accepts_media_type(modes: &[String], media_type: &str) -> bool {
    let (main_type, subtype) = split_media_type(media_type);
    modes.iter().any(|mode| {
        let (mode_main_type, mode_subtype) = split_media_type(mode);
        matches_pattern(mode_main_type, main_type) && matches_pattern(mode_subtype, subtype)
    })
}

pub fn strip_media_type_parameters(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}

fn matches_pattern(pattern: &str, name: &str) -> bool {
    pattern == "*" || pattern.eq_ignore_ascii_case(name)
}

/// A type without a subtype, such as `text` in older cards, is treated as `text/*`.
fn split_media_type(media_type: &str) -> (&str, &str) {
    let essence = strip_media_type_parameters(media_type);
    essence.split_once('/').unwrap_or((essence, "*"))
}
