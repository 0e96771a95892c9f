//! Receives other hosts' writes through `LISTEN`. A payload is `HOST_ID TASK_ID` for a task, or `HOST_ID` for
//! deployments.

use std::{convert::Infallible, future::poll_fn, time::Duration};

use backon::{ConstantBuilder, Retryable};
use tokio::{
    sync::broadcast,
    time::{sleep, timeout},
};
use tokio_postgres::{AsyncMessage, Client};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    error::StoreError,
    postgres::{
        config::ConnectionConfig,
        pool::{QUERY_TIMEOUT, QueryError, QueryResult},
        values::unescape_text,
    },
    supervisor::Supervisor,
    traits::Notification,
};

/// A half-open connection reports no error, so the listener sends an empty query at this interval.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

const RECONNECT_BACKOFF: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_secs(1)).without_max_times();

/// The server queues each notification until every listener has read it, so it must disconnect a frozen listener.
const LISTEN: &str = "SET idle_session_timeout = '30s'; SET tcp_user_timeout = '30s'; LISTEN warren";

struct Listener {
    client: Client,
    _reader: AbortOnDropHandle<()>,
}

impl Listener {
    async fn connect(
        config: &ConnectionConfig,
        host_id: i64,
        notifications: broadcast::Sender<Notification>,
    ) -> QueryResult<Self> {
        let connect = async {
            let (client, mut connection) = config.config.connect(config.tls.clone()).await?;
            let reader = AbortOnDropHandle::new(tokio::spawn(async move {
                while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                    if let AsyncMessage::Notification(notification) = message
                        && let Some(event) = parse_payload(notification.payload(), host_id)
                    {
                        // Sending fails only if there is no subscriber yet.
                        let _ = notifications.send(event);
                    }
                }
            }));
            client.batch_execute(LISTEN).await?;
            Ok(Self { client, _reader: reader })
        };
        timeout(QUERY_TIMEOUT, connect).await.unwrap_or(Err(QueryError::Timeout))
    }

    async fn wait_for_disconnect(self) -> QueryResult<Infallible> {
        loop {
            sleep(HEARTBEAT_INTERVAL).await;
            timeout(QUERY_TIMEOUT, self.client.batch_execute("")).await.map_err(|_| QueryError::Timeout)??;
        }
    }
}

fn parse_payload(payload: &str, host_id: i64) -> Option<Notification> {
    let (sender, event) = match payload.split_once(' ') {
        Some((sender, task_id)) => (sender, Notification::Task(unescape_text(task_id).into())),
        None => (payload, Notification::Deployments),
    };
    (sender.parse() != Ok(host_id)).then_some(event)
}

/// Returns once the listener is connected. It reconnects after failures until the handle is dropped.
pub(super) async fn start_listener(
    config: ConnectionConfig,
    host_id: i64,
    notifications: broadcast::Sender<Notification>,
    supervisor: Supervisor,
) -> QueryResult<AbortOnDropHandle<()>> {
    let mut listener = Some(Listener::connect(&config, host_id, notifications.clone()).await?);
    let start_task = move || maintain_connection(listener.take(), config.clone(), host_id, notifications.clone());
    Ok(AbortOnDropHandle::new(tokio::spawn(supervisor.supervise_task("listener", start_task))))
}

/// A panic in the reader task drops the connection, so it is handled here as a disconnect.
async fn maintain_connection(
    mut listener: Option<Listener>,
    config: ConnectionConfig,
    host_id: i64,
    notifications: broadcast::Sender<Notification>,
) {
    loop {
        if let Some(listener) = listener {
            let Err(error) = listener.wait_for_disconnect().await;
            tracing::warn!("lost the database connection: {}", StoreError::from(error));
        }
        let reconnect = || Listener::connect(&config, host_id, notifications.clone());
        // The retries are unlimited, so this never returns an error.
        listener = reconnect.retry(RECONNECT_BACKOFF).await.ok();
        tracing::info!("reconnected to the database");
        let _ = notifications.send(Notification::Missed);
    }
}
