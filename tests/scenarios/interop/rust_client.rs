//! The official Rust client, in this process.

use std::sync::Arc;

use a2a::{A2AError, StreamResponse, error_code};
use a2a_client::{
    A2AClient, A2AClientFactory, Transport, TransportFactory, agent_card::AgentCardResolver, auth::AuthInterceptor,
    jsonrpc::JsonRpcTransportFactory, rest::RestTransportFactory,
};
use a2a_grpc::GrpcTransportFactory;
use futures::{StreamExt as _, stream::BoxStream};
use serde_json::{Value, from_value, json};
use tokio::time::timeout;
use warren_tests::{TIMEOUT, client::create_http_client};

use super::sdk_client::SdkClient;

#[derive(Default)]
pub struct RustClient {
    client: Option<A2AClient<Box<dyn Transport>>>,
    events: Option<BoxStream<'static, Result<StreamResponse, A2AError>>>,
}

impl RustClient {
    async fn connect(&mut self, params: Value) -> Result<Value, A2AError> {
        let card = AgentCardResolver::new(Some(create_http_client())).resolve(params["url"].as_str().unwrap()).await?;
        let transport: Arc<dyn TransportFactory> = match params["binding"].as_str().unwrap() {
            "JSONRPC" => Arc::new(JsonRpcTransportFactory::new(Some(create_http_client()))),
            "HTTP+JSON" => Arc::new(RestTransportFactory::new(Some(create_http_client()))),
            _ => Arc::new(GrpcTransportFactory::new()),
        };
        let mut factory = A2AClientFactory::builder().no_defaults().register(transport);
        if let Some(key) = params["key"].as_str() {
            factory = factory.with_interceptor(Arc::new(AuthInterceptor::bearer(key)));
        }
        self.client = Some(factory.build().create_from_card(&card).await?);
        Ok(json!(card))
    }

    async fn next_event(&mut self) -> Result<Value, A2AError> {
        Ok(json!(self.events.as_mut().expect("an open stream").next().await.transpose()?))
    }

    async fn dispatch_method(&mut self, method: &str, params: Value) -> Result<Value, A2AError> {
        macro_rules! call {
            ($name:ident) => {
                self.client.as_ref().expect("a connection").$name(&from_value(params).unwrap()).await?
            };
        }
        Ok(match method {
            "connect" => self.connect(params).await?,
            "next" => self.next_event().await?,
            "SendStreamingMessage" => {
                self.events = Some(call!(send_streaming_message));
                self.next_event().await?
            }
            "SubscribeToTask" => {
                self.events = Some(call!(subscribe_to_task));
                self.next_event().await?
            }
            "SendMessage" => json!(call!(send_message)),
            "GetTask" => json!(call!(get_task)),
            "ListTasks" => json!(call!(list_tasks)),
            "CancelTask" => json!(call!(cancel_task)),
            "CreateTaskPushNotificationConfig" => json!(call!(create_push_config)),
            "GetTaskPushNotificationConfig" => json!(call!(get_push_config)),
            "ListTaskPushNotificationConfigs" => json!(call!(list_push_configs)),
            "DeleteTaskPushNotificationConfig" => json!(call!(delete_push_config)),
            "GetExtendedAgentCard" => json!(call!(get_extended_agent_card)),
            _ => panic!("no method {method}"),
        })
    }
}

impl SdkClient for RustClient {
    async fn try_call_method(&mut self, method: &str, params: Value) -> Result<Value, String> {
        let result = timeout(TIMEOUT, self.dispatch_method(method, params)).await;
        result.unwrap_or_else(|_| panic!("{method} timed out")).map_err(|error| {
            let name = match error.code {
                error_code::TASK_NOT_FOUND => "TaskNotFoundError",
                error_code::TASK_NOT_CANCELABLE => "TaskNotCancelableError",
                error_code::UNSUPPORTED_OPERATION => "UnsupportedOperationError",
                _ => "A2AError",
            };
            format!("{name}: {} ({})", error.message, error.code)
        })
    }
}
