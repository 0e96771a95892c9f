use super::{assert_in_order, create_script_command, run_script};

#[tokio::test]
async fn tenant_policy_restricts_each_caller() {
    let (output, _) = run_script(&mut create_script_command("multi-tenant"), "").await;
    let expected_fragments = [
        "acme/helper now serves",
        "only its own tenant",
        "desserts",
        "scopes",
        "credential is not valid",
        "Task not found",
        "quota.rate",
        "anyone may call",
        "reward",
        "alice",
    ];
    assert_in_order(&output, &expected_fragments);
}
