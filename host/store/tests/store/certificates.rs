//! Certificates made with the `openssl` commands that the PostgreSQL manual gives for creating them.

use std::{fs, process::Command};

use tempfile::TempDir;
use warren_host_store::postgres::connect;
use warren_tests::postgres::{PASSWORD, Server};

use crate::connecting::get_connect_error;

/// `root` and `impostor` have the same name and different keys. `forged` is issued by `leaf`, which is not a CA.
const CREATE_CERTIFICATES: &str = r#"
    set -e
    printf 'basicConstraints = critical, CA:true' > ca.ext
    request() { openssl req -new -nodes -text -out "$1.csr" -keyout "$1.key" -subj "/CN=$2"; }
    issue() {
        name=$1 common_name=$2 issuer=$3
        shift 3
        request "$name" "$common_name"
        openssl x509 -req -in "$name.csr" -text -days 365 -CA "$issuer.crt" -CAkey "$issuer.key" -CAcreateserial \
            -out "$name.crt" "$@"
    }
    openssl req -new -x509 -days 365 -nodes -text -out self.crt -keyout self.key -subj /CN=localhost
    for name in root impostor; do
        request $name root.example.com
        openssl x509 -req -in $name.csr -text -days 3650 -extfile ca.ext -signkey $name.key -out $name.crt
    done
    issue intermediate intermediate.example.com root -extfile ca.ext
    issue leaf localhost root
    issue client warren root
    issue expired localhost root -days -1
    issue chained localhost intermediate
    issue forged 127.0.0.1 leaf
    cat intermediate.crt >> chained.crt
    cat leaf.crt >> forged.crt
"#;

struct Certificates(TempDir);

impl Certificates {
    fn create() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let output = Command::new("sh").args(["-c", CREATE_CERTIFICATES]).current_dir(&directory).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self(directory)
    }

    /// Starts a server with the certificate `name`. Each case is a host, options, and the expected error, if any.
    async fn check_cases(&self, name: &str, cases: &[(&str, &str, Option<&str>)]) {
        let read_file = |name: String| fs::read_to_string(self.0.path().join(name)).unwrap();
        let server = Server::start(
            &[
                ("server.crt", &read_file(format!("{name}.crt"))),
                ("server.key", &read_file(format!("{name}.key"))),
                ("root.crt", &read_file("root.crt".into())),
                ("rules", "hostssl template1 all all cert\nhost all all all password"),
            ],
            "ssl = on\nssl_ca_file = 'root.crt'\nhba_file = 'data/rules'",
        );
        let database = server.create_database().await;
        for (host, options, expected_error) in cases {
            let options = options.replace("DIR", self.0.path().to_str().unwrap());
            let url = format!(
                "postgres://warren:{PASSWORD}@{host}:{}/{}?hostaddr=127.0.0.1&{options}",
                database.port, database.name
            );
            match expected_error {
                None => drop(connect(&url).await.unwrap_or_else(|error| panic!("{name} {options}: {error:#}"))),
                Some(expected) => {
                    let message = get_connect_error(&url).await;
                    assert!(message.contains(expected), "{name} {options}: {message}");
                }
            }
        }
    }
}

#[tokio::test]
async fn manual_certificates_are_accepted_and_still_verified() {
    let certificates = Certificates::create();
    let self_signed_cases = [
        ("localhost", "", None),
        ("localhost", "sslmode=verify-full&sslrootcert=DIR/self.crt", None),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=DIR/self.crt", None),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=DIR/self.crt", Some("not valid for name")),
        ("localhost", "sslmode=require&sslrootcert=DIR/root.crt", Some("UnknownIssuer")),
    ];
    certificates.check_cases("self", &self_signed_cases).await;
    let version_1_cases = [
        ("localhost", "", None),
        ("localhost", "sslmode=require&ssl_max_protocol_version=TLSv1.2", None),
        ("localhost", "sslmode=verify-full&sslrootcert=DIR/root.crt", None),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=DIR/root.crt", Some("not valid for name")),
        ("localhost", "sslmode=verify-ca&sslrootcert=DIR/impostor.crt", Some("UnknownIssuer")),
        ("localhost", "sslmode=verify-full", Some("reissue it as X.509 v3")),
        ("localhost", "dbname=template1", Some("requires a valid client certificate")),
        ("localhost", "dbname=template1&sslcert=DIR/client.crt&sslkey=DIR/client.key", None),
    ];
    certificates.check_cases("leaf", &version_1_cases).await;
    for (name, expected_error) in [
        ("chained", None),
        ("expired", Some("is valid only from")),
        ("forged", Some("not allowed to issue certificates")),
    ] {
        certificates
            .check_cases(name, &[("localhost", "sslmode=verify-ca&sslrootcert=DIR/root.crt", expected_error)])
            .await;
    }
}
