//! The header, write and idle timeouts of a connection.
//!
//! Hyper's own header timeout would also close idle keep-alive connections, and it sets a timer for every request. The
//! watchdog only samples a few atomics periodically.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use warren_host_config::ServerConfig;

/// A load balancer that reuses a connection just as the host closes it answers 502, so it must close first. Common idle
/// timeouts are 60 s (AWS ALB, nginx), 4 minutes (Azure), 350 s (AWS NLB) and 600 s (Google Cloud). A long timeout is
/// cheap, because idle connections are evicted under pressure.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(620);

/// Prevents a busy loop if a timeout is set to zero.
const MIN_SAMPLE_INTERVAL: Duration = Duration::from_millis(10);

/// How long a client may leave a response unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0";

#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    /// Bounds the time to receive a request's headers.
    pub read: Duration,
    pub idle: Duration,
}

impl Timeouts {
    pub fn from_config(config: &ServerConfig) -> Self {
        Self {
            read: config.read_timeout.0,
            idle: config.idle_timeout.map_or(DEFAULT_IDLE_TIMEOUT, |timeout| timeout.0),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum CloseReason {
    HeaderTimeout,
    WriteTimeout,
    IdleTimeout,
    Shutdown,
}

#[derive(Default)]
pub(super) struct ConnectionActivity {
    request_count: AtomicUsize,
    open_request_count: AtomicUsize,
    /// The connection is new, or part of a request's headers has arrived.
    is_awaiting_headers: AtomicBool,
    is_http2: AtomicBool,
    is_write_blocked: AtomicBool,
    /// Responses that wait for hyper to poll them. HTTP/2 flow control can stall one without blocking the socket.
    pending_response_count: AtomicUsize,
    write_count: AtomicUsize,
    has_header_timeout: AtomicBool,
}

impl ConnectionActivity {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { is_awaiting_headers: AtomicBool::new(true), ..Self::default() })
    }

    pub fn begin_request(self: &Arc<Self>, version: http::Version) -> RequestGuard {
        self.request_count.fetch_add(1, Relaxed);
        self.open_request_count.fetch_add(1, Relaxed);
        self.is_awaiting_headers.store(false, Relaxed);
        self.is_http2.store(version == http::Version::HTTP_2, Relaxed);
        RequestGuard { activity: self.clone(), is_response_pending: false }
    }

    pub fn record_read(&self, bytes: &[u8]) {
        if self.request_count.load(Relaxed) == 0 && bytes.starts_with(HTTP2_PREFACE) {
            // An HTTP/2 client may connect long before its first request, and sends frames between requests.
            self.is_http2.store(true, Relaxed);
            self.is_awaiting_headers.store(false, Relaxed);
        } else if !bytes.is_empty() && self.open_request_count.load(Relaxed) == 0 && !self.is_http2.load(Relaxed) {
            self.is_awaiting_headers.store(true, Relaxed);
        }
    }

    pub fn is_awaiting_headers(&self) -> bool {
        self.is_awaiting_headers.load(Relaxed)
    }

    pub fn record_write(&self, is_blocked: bool) {
        self.is_write_blocked.store(is_blocked, Relaxed);
        self.write_count.fetch_add(usize::from(!is_blocked), Relaxed);
    }

    pub fn record_header_timeout(&self) {
        self.has_header_timeout.store(true, Relaxed);
    }

    pub fn has_header_timeout(&self) -> bool {
        self.has_header_timeout.load(Relaxed)
    }

    /// Returns when the connection must be closed.
    pub async fn run_watchdog(self: Arc<Self>, timeouts: Timeouts, shutdown: CancellationToken) -> CloseReason {
        let sample_interval = (timeouts.read.min(timeouts.idle).min(WRITE_TIMEOUT) / 4).max(MIN_SAMPLE_INTERVAL);
        let mut headers_since = Instant::now();
        let mut idle_since = headers_since;
        let mut blocked_since = headers_since;
        let mut request_count = 0;
        let mut write_count = 0;
        while timeout(sample_interval, shutdown.cancelled()).await.is_err() {
            let now = Instant::now();
            let has_new_request = mem::replace(&mut request_count, self.request_count.load(Relaxed)) != request_count;
            let has_written = mem::replace(&mut write_count, self.write_count.load(Relaxed)) != write_count;
            let is_blocked = self.is_write_blocked.load(Relaxed) || self.pending_response_count.load(Relaxed) > 0;
            if has_new_request || is_blocked || self.open_request_count.load(Relaxed) > 0 {
                idle_since = now;
            }
            if has_new_request || !self.is_awaiting_headers.load(Relaxed) {
                headers_since = now;
            }
            if has_written || !is_blocked {
                blocked_since = now;
            }
            if now - headers_since >= timeouts.read {
                return CloseReason::HeaderTimeout;
            } else if now - blocked_since >= WRITE_TIMEOUT {
                return CloseReason::WriteTimeout;
            } else if now - idle_since >= timeouts.idle {
                return CloseReason::IdleTimeout;
            }
        }
        CloseReason::Shutdown
    }
}

/// Counts a request as open until its response has been sent.
pub(super) struct RequestGuard {
    activity: Arc<ConnectionActivity>,
    is_response_pending: bool,
}

impl RequestGuard {
    /// A response is pending while it waits for the client, as opposed to waiting for the task's next event.
    pub fn set_response_pending(&mut self, is_pending: bool) {
        let pending_response_count = &self.activity.pending_response_count;
        match (mem::replace(&mut self.is_response_pending, is_pending), is_pending) {
            (false, true) => drop(pending_response_count.fetch_add(1, Relaxed)),
            (true, false) => drop(pending_response_count.fetch_sub(1, Relaxed)),
            _ => {}
        }
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        self.set_response_pending(false);
        self.activity.open_request_count.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use http::Version;
    use tokio::{task::JoinHandle, time::sleep};

    use super::*;

    const READ_TIMEOUT: Duration = Duration::from_secs(20);
    const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
    const TIMEOUTS: Timeouts = Timeouts { read: READ_TIMEOUT, idle: IDLE_TIMEOUT };
    const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);
    const ONE_HOUR: Duration = Duration::from_secs(3600);

    fn start_watchdog() -> (Arc<ConnectionActivity>, JoinHandle<CloseReason>) {
        let activity = ConnectionActivity::new();
        let watchdog = tokio::spawn(activity.clone().run_watchdog(TIMEOUTS, CancellationToken::new()));
        (activity, watchdog)
    }

    /// Asserts that the watchdog returns `expected_reason` after `expected_delay`, within one sample interval.
    async fn assert_closes(watchdog: JoinHandle<CloseReason>, expected_reason: CloseReason, expected_delay: Duration) {
        let start_time = Instant::now();
        let reason = timeout(ONE_HOUR, watchdog).await.expect("the watchdog is still running").unwrap();
        assert_eq!(reason, expected_reason);
        let delay = start_time.elapsed();
        assert!(delay.abs_diff(expected_delay) <= SAMPLE_INTERVAL, "closed after {delay:?}, not {expected_delay:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn new_connection_without_headers_times_out() {
        let (_activity, watchdog) = start_watchdog();
        assert_closes(watchdog, CloseReason::HeaderTimeout, READ_TIMEOUT).await;
    }

    #[tokio::test(start_paused = true)]
    async fn slowly_sent_headers_do_not_extend_the_header_timeout() {
        let (activity, watchdog) = start_watchdog();
        drop(activity.begin_request(Version::HTTP_11));
        sleep(2 * READ_TIMEOUT).await;
        tokio::spawn(async move {
            loop {
                activity.record_read(b"x");
                sleep(Duration::from_secs(1)).await;
            }
        });
        assert_closes(watchdog, CloseReason::HeaderTimeout, READ_TIMEOUT).await;
    }

    #[tokio::test(start_paused = true)]
    async fn keep_alive_connection_closes_after_the_idle_timeout() {
        let (activity, watchdog) = start_watchdog();
        drop(activity.begin_request(Version::HTTP_11));
        assert_closes(watchdog, CloseReason::IdleTimeout, IDLE_TIMEOUT).await;
    }

    #[tokio::test(start_paused = true)]
    async fn requests_between_samples_reset_the_idle_timeout() {
        let (activity, watchdog) = start_watchdog();
        for _ in 0..10 {
            drop(activity.begin_request(Version::HTTP_11));
            sleep(IDLE_TIMEOUT / 2).await;
        }
        assert!(!watchdog.is_finished());
    }

    #[tokio::test(start_paused = true)]
    async fn http2_frames_do_not_start_the_header_timeout() {
        let (activity, watchdog) = start_watchdog();
        activity.record_read(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
        activity.record_read(&[0; 9]);
        assert_closes(watchdog, CloseReason::IdleTimeout, IDLE_TIMEOUT).await;
    }

    #[tokio::test(start_paused = true)]
    async fn open_request_has_no_timeout() {
        let (activity, watchdog) = start_watchdog();
        let request_guard = activity.begin_request(Version::HTTP_11);
        activity.record_read(b"request body");
        sleep(ONE_HOUR).await;
        drop(request_guard);
        assert_closes(watchdog, CloseReason::IdleTimeout, IDLE_TIMEOUT).await;
    }

    #[tokio::test(start_paused = true)]
    async fn blocked_socket_times_out_after_the_last_successful_write() {
        let (activity, watchdog) = start_watchdog();
        let _request_guard = activity.begin_request(Version::HTTP_11);
        for _ in 0..10 {
            sleep(WRITE_TIMEOUT / 2).await;
            activity.record_write(false);
            activity.record_write(true);
        }
        assert_closes(watchdog, CloseReason::WriteTimeout, WRITE_TIMEOUT).await;
    }

    #[tokio::test(start_paused = true)]
    async fn response_stalled_by_http2_flow_control_times_out() {
        let (activity, watchdog) = start_watchdog();
        let mut request_guard = activity.begin_request(Version::HTTP_2);
        request_guard.set_response_pending(true);
        assert_closes(watchdog, CloseReason::WriteTimeout, WRITE_TIMEOUT).await;
    }

    #[tokio::test(start_paused = true)]
    async fn dropped_response_is_no_longer_pending() {
        let (activity, watchdog) = start_watchdog();
        activity.begin_request(Version::HTTP_2).set_response_pending(true);
        assert_closes(watchdog, CloseReason::IdleTimeout, IDLE_TIMEOUT).await;
    }

    #[tokio::test(start_paused = true)]
    async fn shutdown_stops_the_watchdog_immediately() {
        let shutdown = CancellationToken::new();
        let watchdog = tokio::spawn(ConnectionActivity::new().run_watchdog(TIMEOUTS, shutdown.clone()));
        sleep(Duration::from_secs(1)).await;
        let start_time = Instant::now();
        shutdown.cancel();
        assert_eq!(watchdog.await.unwrap(), CloseReason::Shutdown);
        assert_eq!(start_time.elapsed(), Duration::ZERO);
    }
}
