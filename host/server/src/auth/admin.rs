//! Authentication and authorization for the admin API.

use std::{fs, io::Write as _, path::Path};

use anyhow::Context as _;
use warren_host_a2a::{self as a2a, Error, ErrorKind, Id};
use warren_host_config::{ADMIN_TOKEN_FILE, Config, KeyHash, generate_key, read_key};
use warren_host_core::record_authentication_failure;

use super::client_address::get_client_address;
use crate::request::Request;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AdminRole {
    Operator,
    /// Authenticated with the deploy key that has this hash.
    Deployer(KeyHash),
}

impl AdminRole {
    pub fn can_access(self, config: &Config, tenant: &str) -> bool {
        let Self::Deployer(key_hash) = self else { return true };
        let deploy_key = config.tenants.get(tenant).and_then(|tenant| tenant.deploy_key.as_ref());
        deploy_key.is_some_and(|key| key.sha256 == key_hash)
    }

    /// The error is the same whether or not the tenant exists, which prevents tenant enumeration.
    pub fn require_tenant(self, config: &Config, tenant: &str) -> a2a::Result<()> {
        if self.can_access(config, tenant) { Ok(()) } else { Err(create_forbidden_error()) }
    }

    pub fn require_operator(self) -> a2a::Result<()> {
        if self == Self::Operator { Ok(()) } else { Err(create_forbidden_error()) }
    }
}

fn create_forbidden_error() -> Error {
    ErrorKind::Forbidden
        .with_message("a deploy key can access only its own tenant's plugins; this request needs the admin token")
}

#[derive(Clone, Copy)]
pub(crate) struct AdminAuthenticator {
    /// The hash of the token in the data directory, which is valid while `server.admin_token` is unset.
    file_token: Option<KeyHash>,
}

impl AdminAuthenticator {
    pub fn new(config: &Config, data_directory: &Path) -> anyhow::Result<Self> {
        let file_token = config.server.admin_token.is_none().then(|| load_or_create_token(data_directory));
        Ok(Self { file_token: file_token.transpose()? })
    }

    /// Unlike [`Self::authenticate`], does not count an invalid credential as a failed attempt.
    pub fn find_role(self, request: &Request) -> Option<AdminRole> {
        let config = &request.catalog.config;
        let key_hash = KeyHash::from_key(request.get_credential()?);
        let configured_token = config.server.admin_token.as_ref().map(|token| KeyHash::from_key(token.expose()));
        if configured_token.or(self.file_token) == Some(key_hash) {
            return Some(AdminRole::Operator);
        }
        let role = AdminRole::Deployer(key_hash);
        config.tenants.keys().any(|tenant| role.can_access(config, tenant.as_str())).then_some(role)
    }

    pub fn authenticate(self, request: &Request) -> a2a::Result<AdminRole> {
        if request.get_credential().is_none() {
            return Err(ErrorKind::Unauthenticated.with_message(format_args!(
                "send `Authorization: Bearer TOKEN` with server.admin_token or, if that is unset, the token in the \
                 data directory's file {ADMIN_TOKEN_FILE}"
            )));
        }
        self.find_role(request).ok_or_else(|| {
            let error =
                ErrorKind::Unauthenticated.with_message("the token is neither the admin token nor a deploy key");
            record_authentication_failure(&Id::default(), get_client_address(request), error)
        })
    }
}

fn load_or_create_token(data_directory: &Path) -> anyhow::Result<KeyHash> {
    let path = data_directory.join(ADMIN_TOKEN_FILE);
    if !fs::exists(&path)? {
        // A temporary file has mode 0600, and the atomic rename means that a crash cannot leave a partial token.
        let create_file = || {
            let mut file = tempfile::NamedTempFile::new_in(data_directory)?;
            writeln!(file, "{}", generate_key())?;
            file.as_file().sync_all()?;
            anyhow::Ok(file.persist(&path)?)
        };
        create_file().with_context(|| format!("cannot create {}", path.display()))?;
        tracing::info!("the admin token is in {}", path.display());
    }
    Ok(KeyHash::from_key(read_key(&path)?.expose()))
}
