//! Opening a PostgreSQL store: its URL, TLS and format.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use warren_host_store::postgres::connect;
use warren_tests::{
    pgbouncer::PgBouncer,
    postgres::{Database, PASSWORD, Server},
};

pub async fn get_connect_error(url: &str) -> String {
    let error = connect(url).await.err().unwrap_or_else(|| panic!("{url} was accepted"));
    let message = format!("{error:#} {error:?}");
    assert!(!message.contains("horse"), "{message}");
    message
}

#[tokio::test]
async fn invalid_url_error_omits_password() {
    let database = Server::shared().create_database().await;
    let url = database.get_url();
    for (url, expected) in [
        (url.replace(PASSWORD, "wrong-horse"), "password authentication failed"),
        (url.replace(PASSWORD, "a@horse"), "%40"),
        (url.replace(PASSWORD, "a?horse"), "%3F"),
        (url.replace("postgres:", "mysql:"), "expected a URL such as"),
        (url.replace(&database.name, "missing"), "\"missing\" does not exist"),
        (url.replace(&database.port.to_string(), "port"), "option `port`"),
        (format!("{url}?sslmod=require"), "unknown option `sslmod`"),
        (format!("{url}?sslmode=yes"), "sslmode must be"),
        (format!("{url}?sslmode=require"), "server does not support TLS"),
        (format!("{url}?sslmode=verify-ca"), "sslrootcert=FILE"),
        (format!("{url}?sslrootcert=/missing.pem"), "cannot read /missing.pem"),
    ] {
        let message = get_connect_error(&url).await;
        assert!(message.contains(expected), "{message}");
    }
    connect(&format!(" {}?application_name=mine&\r\n", url.replace('-', "%2D"))).await.unwrap();
}

#[tokio::test]
async fn libpq_parameters_are_accepted_or_rejected_with_the_cause() {
    let database = Server::shared().create_database().await;
    let url = database.get_url();
    for options in [
        "gssencmode=disable&client_encoding=UTF8&target_session_attrs=primary",
        "gssencmode=prefer&client_encoding=auto&target_session_attrs=prefer-standby&krbsrvname=postgres&gsslib=gssapi",
        "keepalives=1&keepalives_count=3&keepalives_interval=5&tcp_user_timeout=9000&connect_timeout=10",
        "sslcompression=0&sslsni=0&sslcertmode=disable&ssl_min_protocol_version=TLSv1",
        "gssdelegation=0&sslpassword=x&sslmode=&replication=0",
        "options=-c%20work_mem%3D8MB&load_balance_hosts=random&min_protocol_version=3.0&max_protocol_version=latest",
    ] {
        connect(&format!("{url}?{options}")).await.unwrap().ping().await.unwrap();
    }
    for (options, expected) in [
        ("gssencmode=require", "GSSAPI encryption is not supported"),
        ("target_session_attrs=standby", "accepts writes"),
        ("sslcrl=/crl.pem", "revocation lists are not supported"),
        ("require_auth=scram-sha-256", "channel_binding=require"),
        ("require_auth=!scram-sha-256&channel_binding=require", "allows scram-sha-256"),
        ("requirepeer=postgres", "`requirepeer` is not supported"),
        ("service=main", "service files"),
        ("ssl_max_protocol_version=TLSv1.1", "must allow TLSv1.2"),
        ("ssl=true", "server does not support TLS"),
        ("sslmode", "NAME=VALUE"),
    ] {
        let message = get_connect_error(&format!("{url}?{options}")).await;
        assert!(message.contains(expected), "{options}: {message}");
    }
}

#[tokio::test]
async fn query_overrides_the_rest_of_the_url_and_passfile_supplies_the_password() {
    let database = Server::shared().create_database().await;
    let Database { port, name } = &database;
    let password_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&password_file, format!("*:*:other:*:wrong\n127.0.0.1:{port}:*:warren:correct\\-horse\n")).unwrap();
    let options = format!("port={port}&dbname={name}&user=warren&passfile={}", password_file.path().display());
    let _store = connect(&format!("postgres://nobody@127.0.0.1/none?{options}&fallback_application_name=it's%5C"))
        .await
        .unwrap();
    database.wait_until(r"EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'it''s\')").await;
    connect(&format!("postgresql://?hostaddr=127.0.0.1&{options}")).await.unwrap();
}

#[tokio::test]
async fn pgbouncer_is_accepted_only_in_session_mode() {
    let database = Server::shared().create_database().await;
    for settings in
        ["pool_mode = transaction", "pool_mode = statement", "pool_mode = transaction\nserver_round_robin = 1"]
    {
        let pooler = PgBouncer::start(&database, settings).await;
        // Two overlapping queries leave the pooler with two idle server sessions to choose from.
        let run_query = || pooler.database.execute_sql("SELECT pg_sleep(0.1)");
        tokio::join!(run_query(), run_query());
        let message = get_connect_error(&pooler.database.get_url()).await;
        assert!(message.contains("pooler in transaction or statement mode"), "{settings}: {message}");
    }
    let pooler = PgBouncer::start(&database, "pool_mode = session").await;
    crate::fixture::Fixture::connect(&pooler.database).await.create_task(warren_host_a2a::State::Working).await;
}

#[tokio::test]
async fn newer_format_or_non_utf8_encoding_is_rejected() {
    let database = Server::shared().create_database().await;
    connect(&database.get_url()).await.unwrap();
    database.execute_sql("INSERT INTO warren.format VALUES (99)").await;
    assert!(get_connect_error(&database.get_url()).await.contains("format 99, written by a later Warren"));

    database.execute_sql("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'").await;
    assert!(
        get_connect_error(&Database { name: "latin".into(), ..database }.get_url()).await.contains("ENCODING 'UTF8'")
    );
}

#[tokio::test]
async fn role_needs_only_schema_ownership() {
    let database = Server::shared().create_database().await;
    database.execute_sql(&format!("CREATE ROLE unprivileged LOGIN PASSWORD '{PASSWORD}'")).await;
    let url = database.get_url().replace("warren:", "unprivileged:");
    assert!(get_connect_error(&url).await.contains("permission denied"));
    database.execute_sql("CREATE SCHEMA warren AUTHORIZATION unprivileged").await;
    connect(&url).await.unwrap().get_storage_bytes().await.unwrap();
}

fn create_certificate_params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn create_authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = create_certificate_params(name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
async fn sslmode_controls_encryption_and_verification() {
    let trusted_ca = create_authority("ours");
    let untrusted_ca = create_authority("theirs");
    let key = KeyPair::generate().unwrap();
    let [server_cert, client_cert] = ["localhost", "certified"]
        .map(|name| create_certificate_params(name).signed_by(&key, &trusted_ca).unwrap().pem());
    let rules = "hostssl all certified all cert\nhostssl all all all scram-sha-256\nhost all warren all scram-sha-256";
    let server = Server::start(
        &[
            ("server.crt", &server_cert),
            ("server.key", &key.serialize_pem()),
            ("ca.crt", &trusted_ca.pem()),
            ("rules", rules),
        ],
        "ssl = on\nssl_ca_file = 'ca.crt'\nhba_file = 'data/rules'",
    );
    let database = server.create_database().await;
    database
        .execute_sql(&format!(
            "CREATE ROLE secure SUPERUSER LOGIN PASSWORD '{PASSWORD}'; CREATE ROLE certified SUPERUSER LOGIN"
        ))
        .await;
    let directory = tempfile::tempdir().unwrap();
    for (name, pem) in [
        ("ours", trusted_ca.pem()),
        ("theirs", untrusted_ca.pem()),
        ("cert", client_cert),
        ("key", key.serialize_pem()),
    ] {
        std::fs::write(directory.path().join(name), pem).unwrap();
    }

    for (login, options, expected_error) in [
        ("secure@127.0.0.1", "", None),
        ("secure@127.0.0.1", "sslmode=disable", Some("no encryption")),
        ("secure@127.0.0.1", "sslmode=require&channel_binding=require", None),
        ("secure@127.0.0.1", "sslmode=require&sslrootcert=DIR/theirs", Some("UnknownIssuer")),
        ("secure@127.0.0.1", "sslmode=verify-ca&sslrootcert=DIR/ours", None),
        ("secure@127.0.0.1", "sslmode=verify-full&sslrootcert=DIR/ours", Some("not valid for name")),
        ("secure@127.0.0.1", "sslrootcert=DIR/ours", Some("not valid for name")),
        ("secure@localhost", "sslmode=verify-full&sslrootcert=DIR/ours", None),
        ("secure@localhost", "sslmode=verify-full", Some("UnknownIssuer")),
        ("certified@localhost", "sslrootcert=DIR/ours", Some("requires a valid client certificate")),
        ("certified@localhost", "sslrootcert=DIR/ours&sslcert=DIR/cert&sslkey=DIR/key", None),
    ] {
        let login = login.replace('@', &format!(":{PASSWORD}@"));
        let options = options.replace("DIR", directory.path().to_str().unwrap());
        // With `hostaddr` set, the host name is used only for certificate verification.
        let url = format!("postgres://{login}:{}/{}?hostaddr=127.0.0.1&{options}", database.port, database.name);
        match expected_error {
            None => connect(&url).await.unwrap().ping().await.unwrap(),
            Some(expected) => {
                let message = get_connect_error(&url).await;
                assert!(message.contains(expected), "{options}: {message}");
            }
        }
    }
}
