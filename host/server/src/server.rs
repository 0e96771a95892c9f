//! Builds the handlers, and routes each request to one of them.

use std::{net::SocketAddr, path::Path, pin::pin, sync::Arc, time::Instant};

use http::Method;
use hyper::body::Incoming;
use tracing::Instrument as _;
use warren_host_a2a as a2a;
use warren_host_core::{Catalog, DeploymentService, PushConfigService, Registry, ShutdownCoordinator, TaskService};
use warren_host_sandbox::{Admission, LogBuffer, UsageMeter};
use warren_host_store::Store;

use crate::{
    admin::{self, AdminServices},
    admission::admit_caller,
    auth::{self, AdminAuthenticator, AdminRole},
    base::Base,
    body::RequestBody,
    capacity::{RequestLease, ServerBudgets},
    cards::{self, CardService},
    console, cors,
    dispatcher::Dispatcher,
    grpc, health, jsonrpc,
    mcp::{self, McpHandler},
    metrics::{self, HostCollector, RequestMetrics},
    request::{ListenAddress, Request},
    response::{self, Response},
    rest,
    router::HttpRouter,
    surface::Surface,
    tls::TlsAcceptor,
    trace,
};

/// The `tenant` label of the admin token's requests in the metrics of budgets.
const OPERATOR_LABEL: &str = "@operator";

/// The services that [`Server::new`] distributes to its handlers.
pub struct ServerServices {
    pub registry: Arc<Registry>,
    pub tasks: Arc<TaskService>,
    pub push_configs: Arc<PushConfigService>,
    pub deployments: Arc<DeploymentService>,
    pub shutdown: Arc<ShutdownCoordinator>,
    pub store: Arc<dyn Store>,
    pub admission: Arc<Admission>,
    pub usage_meter: Arc<UsageMeter>,
    pub logs: Arc<LogBuffer>,
}

pub struct Server {
    registry: Arc<Registry>,
    listen_address: ListenAddress,
    tls_acceptor: Option<TlsAcceptor>,
    budgets: Arc<ServerBudgets>,
    admin_authenticator: AdminAuthenticator,
    dispatcher: Arc<Dispatcher>,
    mcp: McpHandler,
    card_router: HttpRouter,
    operations_router: HttpRouter,
    request_metrics: RequestMetrics,
}

impl Server {
    /// `address` is the listener's bound address. The admin token is created in `data_directory` unless
    /// `server.admin_token` is set.
    pub fn new(services: ServerServices, address: SocketAddr, data_directory: &Path) -> anyhow::Result<Arc<Self>> {
        let ServerServices {
            registry,
            tasks,
            push_configs,
            deployments,
            shutdown,
            store,
            admission,
            usage_meter,
            logs,
        } = services;
        let catalog = registry.get_catalog();
        auth::check_exposure(&catalog, address)?;
        let tls_acceptor = TlsAcceptor::new(&registry)?;
        let cards = Arc::new(CardService::new(&catalog.config)?);
        let authenticator = AdminAuthenticator::new(&catalog.config, data_directory)?;
        let dispatcher = Arc::new(Dispatcher::new(tasks.clone(), push_configs, cards.clone()));

        let mut metric_registry = prometheus_client::registry::Registry::default();
        let request_metrics = RequestMetrics::new(&mut metric_registry);
        metric_registry.register_collector(Box::new(HostCollector::new(
            registry.clone(),
            admission.clone(),
            usage_meter,
        )));
        let operations_routes = health::create_routes(shutdown, store.clone())
            .merge(metrics::create_routes(metric_registry, authenticator))
            .merge(console::create_routes())
            .merge(admin::create_routes(AdminServices {
                authenticator,
                dispatcher: dispatcher.clone(),
                tasks: tasks.clone(),
                deployments,
                store,
                admission,
                logs,
            }));
        Ok(Arc::new(Self {
            registry,
            listen_address: ListenAddress { socket: address, is_tls: tls_acceptor.is_some() },
            tls_acceptor,
            budgets: ServerBudgets::new(&catalog),
            admin_authenticator: authenticator,
            dispatcher,
            mcp: McpHandler::new(tasks),
            card_router: HttpRouter::new(cards::create_routes(cards).merge(mcp::create_metadata_routes())),
            operations_router: HttpRouter::new(operations_routes),
            request_metrics,
        }))
    }

    /// The URL of the listener.
    pub fn url(&self) -> String {
        format!("{}://{}", self.listen_address.scheme(), self.listen_address.socket)
    }

    pub(crate) fn tls_acceptor(&self) -> Option<&TlsAcceptor> {
        self.tls_acceptor.as_ref()
    }

    pub(crate) fn budgets(&self) -> &Arc<ServerBudgets> {
        &self.budgets
    }

    pub(crate) fn get_catalog(&self) -> Arc<Catalog> {
        self.registry.get_catalog()
    }

    pub(crate) async fn handle_request(
        &self,
        request: http::Request<Incoming>,
        peer: SocketAddr,
        lease: Arc<RequestLease>,
    ) -> Response {
        let (head, body) = request.into_parts();
        let request = Request { head, peer, listen_address: self.listen_address, catalog: self.get_catalog(), lease };
        self.budgets.apply_catalog(&request.catalog);
        let body = RequestBody::new(body, &request);
        if let Some(preflight_response) = cors::handle_preflight(&request) {
            return preflight_response;
        }
        let start_time = Instant::now();
        let span = trace::create_request_span(&request);
        let (surface, mut response) = pin!(self.route_request(&request, body)).instrument(span.clone()).await;
        cors::add_headers(&request, &mut response);
        trace::record_response(&span, surface, &response);
        self.request_metrics.record_response(surface, &response, start_time.elapsed());
        response
    }

    /// Draws on capacity that tenants cannot use. The routes reject a request that lacks credentials.
    fn admit_operations_request(&self, request: &Request) -> a2a::Result<()> {
        let config = &request.catalog.config;
        let holder = match self.admin_authenticator.find_role(request) {
            Some(AdminRole::Operator) => Some(OPERATOR_LABEL),
            Some(role) => config.tenants.keys().map(|name| name.as_str()).find(|name| role.can_access(config, name)),
            None => None,
        };
        match (request.get_first_segment(), holder) {
            ("healthz" | "readyz", _) | ("metrics", None) => request.lease.admit_probe(),
            (_, Some(holder)) => request.lease.admit_admin(&holder.into())?,
            (_, None) => {}
        }
        Ok(())
    }

    /// The A2A bindings and MCP bypass axum, which allocates per request. Every handler except JSON-RPC, the hot path,
    /// is boxed to keep this future small.
    async fn route_request(&self, request: &Request, body: RequestBody) -> (Surface, Response) {
        let dispatcher = &*self.dispatcher;
        if request.is_operations_path() {
            if let Err(error) = self.admit_operations_request(request) {
                return (Surface::Operations, response::from_error(&error));
            }
            return (Surface::Operations, Box::pin(self.operations_router.handle_request(request, body)).await);
        }
        if request.get_first_segment() == grpc::SERVICE_NAME {
            return (Surface::Grpc, Box::pin(grpc::handle_request(dispatcher, request, body)).await);
        }
        let (base, route) = Base::from_path(request.path());
        match route {
            "" if request.head.method == Method::POST => {
                let context = admit_caller(request, base).await;
                (Surface::JsonRpc, jsonrpc::handle_request(dispatcher, request, base, context, body).await)
            }
            "/mcp" => {
                (Surface::Mcp, response::from_result(Box::pin(self.mcp.handle_request(request, base, body)).await))
            }
            _ if route.is_empty() || route.starts_with("/.well-known/") => {
                (Surface::Card, Box::pin(self.card_router.handle_request(request, body)).await)
            }
            _ => (Surface::Rest, Box::pin(rest::handle_request(dispatcher, request, base, route, body)).await),
        }
    }
}
