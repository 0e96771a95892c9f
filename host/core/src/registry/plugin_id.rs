//! Identifies a plugin, independent of its version.

use std::{ffi::OsStr, path::Path};

use anyhow::anyhow;
use warren_host_a2a::{self as a2a, Error, Id};
use warren_host_config::{DEFAULT_TENANT, Name};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PluginId {
    pub tenant: Id,
    pub name: Id,
}

impl PluginId {
    pub fn parse(tenant: &str, name: &str) -> a2a::Result<Self> {
        Ok(Self {
            tenant: parse_tenant(tenant.to_owned()).map_err(|reason| Error::invalid_field("tenant", reason))?,
            name: Name::try_from(name.to_owned()).map_err(|reason| Error::invalid_field("name", reason))?.to_arc(),
        })
    }

    /// `relative_path` is `NAME.wasm` or `TENANT/NAME.wasm`.
    pub(super) fn from_path(relative_path: &Path) -> anyhow::Result<Self> {
        let to_text = |component: Option<&OsStr>| {
            component.map_or(DEFAULT_TENANT.into(), |component| component.to_string_lossy().into_owned())
        };
        let tenant = to_text(relative_path.parent().and_then(Path::file_name));
        Ok(Self {
            tenant: parse_tenant(tenant).map_err(|reason| anyhow!(reason))?,
            name: Name::try_from(to_text(relative_path.file_stem())).map_err(|reason| anyhow!(reason))?.to_arc(),
        })
    }
}

fn parse_tenant(text: String) -> Result<Id, String> {
    let name = Name::try_from(text)?;
    name.validate_as_tenant()?;
    Ok(name.to_arc())
}
