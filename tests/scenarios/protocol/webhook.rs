//! A receiver of push notifications on loopback.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde_json::Value;
use tokio::{net::TcpSocket, sync::mpsc, time::timeout};
use warren_tests::{Host, Setup, TIMEOUT, client::v03, get_state};

/// Starts a host that may call webhooks on loopback. `server_config` is appended to the `[server]` table.
pub async fn start_webhook_host(plugin: &str, server_config: &str) -> Host {
    Setup::new(&[plugin])
        .config(&format!("[server]\nallow_webhooks = [\"http://127.0.0.1:*\"]\n{server_config}"))
        .start()
        .await
}

pub struct Notification {
    pub headers: HeaderMap,
    /// A 1.0 `StreamResponse`. A 0.3 task is converted.
    pub event: Value,
    pub is_v03: bool,
    /// The HTTP status of the webhook's response.
    pub status: u16,
}

impl Notification {
    /// Returns the id and state of the task, or `None` for an artifact update.
    pub fn get_task_state(&self) -> Option<(&Value, String)> {
        let task_state = self.event.get("task").map(|task| (&task["id"], get_state(task)));
        task_state.or_else(|| self.event.get("statusUpdate").map(|update| (&update["taskId"], get_state(update))))
    }
}

pub struct Webhook {
    pub url: String,
    /// A bound socket that is not yet listening reserves the port and refuses connections.
    pending_server: Option<(TcpSocket, Router)>,
    status: Arc<AtomicU16>,
    received: mpsc::UnboundedReceiver<Notification>,
}

impl Webhook {
    pub fn start() -> Self {
        let mut webhook = Self::bind();
        webhook.start_listening();
        webhook
    }

    pub fn bind() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let (sender, received) = mpsc::unbounded_channel();
        let status = Arc::new(AtomicU16::new(200));
        let response_status = status.clone();
        let record_notification = async move |headers, Json(body): Json<Value>| {
            let is_v03 = body.get("kind").is_some();
            let status = response_status.load(Ordering::SeqCst);
            let event = if is_v03 { v03::convert_event(body) } else { body };
            let _ = sender.send(Notification { headers, event, is_v03, status });
            (StatusCode::from_u16(status).unwrap(), [("location", "/moved")])
        };
        let url = format!("http://{}/hook", socket.local_addr().unwrap());
        let routes = Router::new().route("/hook", post(record_notification)).route("/moved", post(async || ()));
        Self { url, pending_server: Some((socket, routes)), status, received }
    }

    pub fn start_listening(&mut self) {
        let (socket, routes) = self.pending_server.take().expect("a webhook that is not yet listening");
        tokio::spawn(axum::serve(socket.listen(128).unwrap(), routes).into_future());
    }

    /// A redirect points to a route that accepts every request and records none.
    pub fn set_response_status(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    pub async fn next_notification(&mut self) -> Notification {
        timeout(TIMEOUT, self.received.recv()).await.expect("a notification").unwrap()
    }

    /// Returns the accepted notifications, up to and including the one that puts `task` in `final_state`.
    pub async fn collect_until_state(&mut self, task: &Value, final_state: &str) -> Vec<Notification> {
        let mut accepted = Vec::<Notification>::new();
        while accepted.last().and_then(Notification::get_task_state) != Some((&task["id"], final_state.into())) {
            accepted.extend(Some(self.next_notification().await).filter(|notification| notification.status == 200));
        }
        accepted
    }

    pub fn is_drained(&self) -> bool {
        self.received.is_empty()
    }
}
