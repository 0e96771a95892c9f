use warren_host_config::Config;

fn parse_config(text: &str) -> anyhow::Result<Config> {
    Config::parse(text, "warren.toml".as_ref())
}

#[test]
fn invalid_settings_are_rejected_with_line_number_and_fix() {
    let agent = "[tenants.t.agents.a]\n";
    for (table, line, expected) in [
        (agent, r#"allow_hosts = ["https://example.com/v1"]"#, "grants are by host"),
        (agent, r#"allow_hosts = ["ftp://example.com"]"#, "neither http nor https"),
        (agent, r#"allow_hosts = ["https://api.*.com"]"#, "`*` only as"),
        (agent, r#"allow_hosts = ["https://example.com:http"]"#, "bad port"),
        (agent, r#"allow_hosts = [""]"#, "no valid host"),
        (agent, r#"agents = ["hotels.example.com"]"#, "starts with http://"),
        (agent, r#"agents = [{ url = "https://a.example", header = "X-Key" }]"#, "needs a `key`"),
        ("[models.m]\nmodel = \"m\"\n", r#"url = "localhost:11434/v1""#, "starts with http://"),
        ("[models.m]\nmodel = \"m\"\n", r#"url = "https://me:pw@example.com""#, "give them as `key`"),
        ("[tools.t]\n", "command = []", "either `command`"),
        ("[tools.t]\ncommand = [\"x\"]\n", r#"url = "http://a.example""#, "either `command`"),
        ("[tools.t]\nurl = \"http://a.example\"\n", r#"env = { A = "b" }"#, "require `command`"),
        ("[tools.t]\ncommand = [\"x\"]\n", "sessions = 0", "nonzero"),
        ("[routing]\n", "min_similarity = 30", "from 0 to 1"),
    ] {
        let error = format!("{:#}", parse_config(&format!("{table}{line}")).unwrap_err());
        assert!(error.contains(expected) && error.contains("line "), "{line}: {error}");
    }
}

#[test]
fn model_url_accepts_base_or_full_endpoint() {
    for url in ["http://a.example/v1", "http://a.example/v1/", "http://a.example/v1/chat/completions"] {
        let config = parse_config(&format!("[models.m]\nmodel = \"m\"\nurl = \"{url}\"")).unwrap();
        assert_eq!(config.models["m"].endpoint.join_path("embeddings").as_str(), "http://a.example/v1/embeddings");
    }
}
