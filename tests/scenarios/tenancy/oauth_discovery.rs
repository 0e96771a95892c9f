//! OAuth discovery for `/mcp`.

use serde_json::{Value, json};
use warren_tests::{Setup, client::create_http_client, get_workspace_root};

use super::{format_hashed_key, issuer::Issuer};

/// Follows the challenge with the official client's own discovery and resource check.
const DISCOVERY_SCRIPT: &str = r#"
import * as mcp from "@modelcontextprotocol/client";
const url = process.argv[1];
const { resourceMetadataUrl } = mcp.extractWWWAuthenticateParams(await fetch(url, { method: "POST" }));
const fromChallenge = await mcp.discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl });
const fromWellKnownPath = await mcp.discoverOAuthProtectedResourceMetadata(url);
const resource = await mcp.selectResourceURL(url, {}, fromChallenge);
console.log(JSON.stringify({ resourceMetadataUrl, fromChallenge, fromWellKnownPath, resource }));
"#;

#[tokio::test]
async fn official_client_discovers_the_issuer() {
    let issuer = Issuer::start().await;
    let config = format!(
        r#"tenants.default.keys.alice = {}
        [tenants.acme]
        oidc = {{ issuer = "{}", audience = "warren" }}
        agents.echo.card.skills = [{{ id = "echo", scopes = ["read"] }}]"#,
        format_hashed_key("a"),
        issuer.url
    );
    let host = Setup::new(&["echo", "acme/echo"]).config(&config).start().await;
    for path in ["/tenants/acme/mcp", "/tenants/acme/agents/echo/mcp"] {
        let url = format!("{}{path}", host.url);
        let mut command = tokio::process::Command::new("node");
        command.args(["--input-type=module", "--eval", DISCOVERY_SCRIPT, &url]);
        let output =
            command.current_dir(get_workspace_root().join("tests/scenarios/delegation/peers")).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let metadata = json!({
            "resource": url,
            "authorization_servers": [issuer.url],
            "bearer_methods_supported": ["header"],
            "scopes_supported": ["read"],
        });
        let expected = json!({
            "resourceMetadataUrl": format!("{}/.well-known/oauth-protected-resource{path}", host.url),
            "fromChallenge": metadata,
            "fromWellKnownPath": metadata,
            "resource": url,
        });
        assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), expected);
    }

    // A tenant with only API keys has no authorization server.
    let response = create_http_client().post(format!("{}/mcp", host.url)).send().await.unwrap();
    assert_eq!(response.headers()["www-authenticate"], "Bearer realm=\"warren\"");
    let metadata_url = format!("{}/.well-known/oauth-protected-resource/mcp", host.url);
    assert_eq!(create_http_client().get(metadata_url).send().await.unwrap().status(), 404);
}
