//! [`PushStore`] for SQLite.

use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Row, params};
use warren_host_a2a::{Id, Timestamp};

use crate::{
    error::{Result, StoreError},
    rules::{
        delivery::decide_delivery_update,
        task::{TaskOperation, to_put_webhook_result},
    },
    scheduling::connections::Consumer,
    sqlite::{
        handle::SqliteStore,
        query::{query_rows, read_count, read_id},
        task_row::find_task,
        transaction::Transaction,
    },
    task::{Owner, TaskKey},
    traits::PushStore,
    webhook::{Delivery, NextAttempt, PutWebhookResult, Webhook},
};

fn read_webhook(row: &Row<'_>) -> rusqlite::Result<Webhook> {
    serde_json::from_str(row.get_ref(0)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, error.into()))
}

fn claim_due_deliveries(
    transaction: &Transaction,
    limit: u32,
    lease_duration: Duration,
    excluded_tenants: &str,
) -> Result<Vec<Delivery>> {
    let now = Timestamp::now();
    let claim_id = rand::random();
    let due_deliveries = query_rows(
        &transaction.connection,
        "SELECT webhook, webhooks.rowid, tasks.id, tasks.tenant, caller, delivered, failures
         FROM webhooks INDEXED BY webhooks_due CROSS JOIN tasks ON row = task
         WHERE due <= ? AND webhooks.tenant NOT IN (SELECT value FROM json_each(?)) ORDER BY due LIMIT ?",
        params![now.as_millis(), excluded_tenants, limit],
        |row| {
            let task_key =
                TaskKey { id: read_id(row, 2)?, owner: Owner { tenant: read_id(row, 3)?, caller: read_id(row, 4)? } };
            let delivery = Delivery {
                task_key,
                webhook: read_webhook(row)?,
                delivered_seq: read_count(row, 5)?,
                failure_count: row.get(6)?,
                claim_id,
            };
            Ok((row.get::<_, i64>(1)?, delivery))
        },
    )?;
    for (row_id, _) in &due_deliveries {
        let expires_at = now.saturating_add(lease_duration).as_millis();
        transaction
            .execute("UPDATE webhooks SET due = ?, claim = ? WHERE rowid = ?", [expires_at, claim_id, *row_id])?;
    }
    Ok(due_deliveries.into_iter().map(|(_, delivery)| delivery).collect())
}

#[async_trait]
impl PushStore for SqliteStore {
    async fn put_webhook(&self, key: &TaskKey, webhook: Webhook) -> Result<PutWebhookResult> {
        let operation = TaskOperation::PutWebhook { key: key.clone(), webhook };
        let result = self.commit_operation(operation).await?;
        Ok(to_put_webhook_result(&result))
    }

    async fn list_webhooks(&self, key: &TaskKey) -> Result<Option<Vec<Webhook>>> {
        let key = key.clone();
        let sql = "SELECT webhook FROM webhooks WHERE task = ? ORDER BY rowid";
        self.run_read(Consumer::Tenant(&key.owner.tenant.clone()), move |connection| {
            find_task(connection, &key)?
                .map(|task| query_rows(connection, sql, [task.row_id], read_webhook))
                .transpose()
        })
        .await
    }

    async fn delete_webhook(&self, key: &TaskKey, id: &Id) -> Result<()> {
        let key = key.clone();
        let id = id.clone();
        self.writer
            .write(Some(&key.owner.tenant.clone()), 0, move |transaction| {
                if let Some(task) = find_task(&transaction.connection, &key)? {
                    transaction.execute("DELETE FROM webhooks WHERE task = ? AND id = ?", params![task.row_id, id])?;
                }
                Ok(())
            })
            .await
    }

    async fn claim_deliveries(
        &self,
        limit: u32,
        lease_duration: Duration,
        excluded_tenants: Vec<Id>,
    ) -> Result<Vec<Delivery>> {
        let excluded_tenants = serde_json::to_string(&excluded_tenants).map_err(StoreError::corrupt)?;
        self.writer
            .write(None, 0, move |transaction| {
                claim_due_deliveries(transaction, limit, lease_duration, &excluded_tenants)
            })
            .await
    }

    async fn update_delivery(&self, delivery: &Delivery, next_attempt: NextAttempt) -> Result<bool> {
        let update = decide_delivery_update(delivery, next_attempt);
        let Delivery { task_key, webhook, delivered_seq, failure_count, claim_id } = delivery.clone();
        self.writer
            .write(Some(&delivery.task_key.owner.tenant), 0, move |transaction| {
                let Some(task) = find_task(&transaction.connection, &task_key)? else { return Ok(false) };
                let next_claim_id = update.retains_claim.then_some(claim_id);
                let is_due = task.record.seq >= update.due_from_seq;
                let due_at = is_due.then(|| Timestamp::now().saturating_add(update.delay).as_millis());
                let updated_count = transaction.execute(
                    "UPDATE webhooks SET delivered = ?, failures = ?, due = ?, claim = ?
                     WHERE task = ? AND id = ? AND claim = ?",
                    params![
                        delivered_seq as i64,
                        failure_count,
                        due_at,
                        next_claim_id,
                        task.row_id,
                        webhook.id,
                        claim_id
                    ],
                )?;
                Ok(updated_count > 0)
            })
            .await
    }
}
