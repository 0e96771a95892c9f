//! [`PushStore`] for PostgreSQL.

use std::time::Duration;

use async_trait::async_trait;
use warren_host_a2a::Id;

use crate::{
    error::{Result, StoreError},
    postgres::{
        handle::PostgresStore,
        task_row::{escape_key, has_key, read_task_key},
        values::{Param, RowReader, escape_text, to_index_key, to_interval_seconds},
    },
    rules::{
        delivery::decide_delivery_update,
        task::{TaskOperation, to_put_webhook_result},
    },
    scheduling::connections::Consumer,
    task::TaskKey,
    traits::PushStore,
    webhook::{Delivery, NextAttempt, PutWebhookResult, Webhook},
};

fn decode_webhook(json: &str) -> Result<Webhook> {
    serde_json::from_str(json).map_err(StoreError::corrupt)
}

/// `SKIP LOCKED` skips the configs that another host is claiming or updating, so a claim never blocks.
const CLAIM_DELIVERIES: &str = "
    WITH orphaned AS (
        SELECT task, id_key, timestamptz '-infinity' AS due FROM webhooks
        WHERE claimant IS NOT NULL AND is_gone(claimant, $1) AND tenant != ALL ($3) LIMIT $2 FOR UPDATE SKIP LOCKED),
    overdue AS (
        SELECT task, id_key, due FROM webhooks
        WHERE due <= now() AND tenant != ALL ($3) ORDER BY due LIMIT $2 FOR UPDATE SKIP LOCKED),
    claimed AS (
        UPDATE webhooks w SET due = now() + make_interval(secs => $4), claim = $5, claimant = $1
        FROM (SELECT task, id_key, min(due) AS due FROM (TABLE orphaned UNION ALL TABLE overdue) candidates
              GROUP BY 1, 2 ORDER BY 3 LIMIT $2) chosen
        WHERE (w.task, w.id_key) = (chosen.task, chosen.id_key)
        RETURNING w.task, webhook, delivered, failures, chosen.due)
    SELECT id, tenant, caller, webhook, delivered, failures
    FROM claimed, LATERAL (SELECT id, tenant, caller FROM tasks WHERE id = task LIMIT 1) t ORDER BY due";

#[async_trait]
impl PushStore for PostgresStore {
    async fn put_webhook(&self, key: &TaskKey, webhook: Webhook) -> Result<PutWebhookResult> {
        let operation = TaskOperation::PutWebhook { key: key.clone(), webhook };
        Ok(to_put_webhook_result(&self.writer.commit_operation(operation).await?))
    }

    async fn list_webhooks(&self, key: &TaskKey) -> Result<Option<Vec<Webhook>>> {
        let [id, tenant, caller] = escape_key(key);
        let sql = concat!(
            "SELECT ARRAY (SELECT webhook FROM webhooks WHERE task = t.id ORDER BY place) FROM tasks t WHERE ",
            has_key!(1, 2, 3)
        );
        let read_webhooks =
            |columns: &mut RowReader<'_>| columns.read_value::<Vec<&str>>()?.into_iter().map(decode_webhook).collect();
        Ok(self
            .get_pool(Consumer::Tenant(&key.owner.tenant))
            .query_rows(sql, &[&id, &tenant, &caller], read_webhooks)
            .await?
            .pop())
    }

    async fn delete_webhook(&self, key: &TaskKey, webhook_id: &Id) -> Result<()> {
        let [id, tenant, caller] = escape_key(key);
        let sql = concat!("DELETE FROM webhooks USING tasks t WHERE task = $1 AND id_key = $4 AND ", has_key!(1, 2, 3));
        self.get_pool(Consumer::Tenant(&key.owner.tenant))
            .execute(sql, &[&id, &tenant, &caller, &to_index_key(webhook_id)])
            .await
    }

    async fn claim_deliveries(
        &self,
        limit: u32,
        lease_duration: Duration,
        excluded_tenants: Vec<Id>,
    ) -> Result<Vec<Delivery>> {
        let excluded_tenants: Vec<_> = excluded_tenants.iter().map(|tenant| escape_text(tenant)).collect();
        let claim_id: i64 = rand::random();
        let read_delivery = |columns: &mut RowReader<'_>| {
            Ok(Delivery {
                task_key: read_task_key(columns)?,
                webhook: decode_webhook(columns.read_value()?)?,
                delivered_seq: columns.read_count()?,
                failure_count: columns.read_count()? as u32,
                claim_id,
            })
        };
        let params: [Param<'_>; _] =
            [&self.host_id, &i64::from(limit), &excluded_tenants, &to_interval_seconds(lease_duration), &claim_id];
        self.get_pool(Consumer::Host).query_rows(CLAIM_DELIVERIES, &params, read_delivery).await
    }

    async fn update_delivery(&self, delivery: &Delivery, next_attempt: NextAttempt) -> Result<bool> {
        let update = decide_delivery_update(delivery, next_attempt);
        let sql = "UPDATE webhooks SET delivered = $4, failures = $5,
                       claim = CASE WHEN $6 THEN claim END, claimant = CASE WHEN $6 THEN claimant END,
                       due = CASE WHEN owed >= $7 THEN now() + make_interval(secs => $8) END
                   WHERE task = $1 AND id_key = $2 AND claim = $3 RETURNING true";
        let params: [Param<'_>; _] = [
            &escape_text(&delivery.task_key.id),
            &to_index_key(&delivery.webhook.id),
            &delivery.claim_id,
            &(delivery.delivered_seq as i64),
            &i64::from(delivery.failure_count),
            &update.retains_claim,
            &(update.due_from_seq as i64),
            &to_interval_seconds(update.delay),
        ];
        Ok(self
            .get_pool(Consumer::Tenant(&delivery.task_key.owner.tenant))
            .query_value(sql, &params)
            .await?
            .unwrap_or(false))
    }
}
