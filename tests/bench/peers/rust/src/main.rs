//! The `reverse` and `ticker` agents on the official Rust SDK. Usage: peer PORT [grpc]
use std::{net::SocketAddr, sync::Arc};

use a2a::*;
use a2a_pb::proto::a2a_service_server::A2aServiceServer;
use axum::serve::ListenerExt;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};

type EventStream = BoxStream<'static, Result<StreamResponse, A2AError>>;

/// Streams N numbered chunks if the message's first part is the data `{"chunks": N}`, and otherwise reverses its text.
fn run_turn(task_id: String, context_id: String, message: Option<&Message>) -> EventStream {
    let build_status = |state| {
        let status = TaskStatus { state, message: None, timestamp: None };
        let task_id = task_id.clone();
        let context_id = context_id.clone();
        StreamResponse::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status, metadata: None })
    };
    let working = build_status(TaskState::Working);
    let completed = build_status(TaskState::Completed);
    let artifact_id = new_artifact_id();
    let build_chunk = move |text: String, append, is_last| {
        let artifact_id = artifact_id.clone();
        let parts = vec![Part::text(text)];
        StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id: task_id.clone(),
            context_id: context_id.clone(),
            artifact: Artifact { artifact_id, name: None, description: None, parts, metadata: None, extensions: None },
            append,
            last_chunk: Some(is_last),
            metadata: None,
        })
    };
    let chunk_count = match message.and_then(|message| message.parts.first()).map(|part| &part.content) {
        Some(PartContent::Data(data)) => data["chunks"].as_u64(),
        _ => None,
    };
    let Some(chunk_count) = chunk_count else {
        let reversed = message.and_then(Message::text).unwrap_or_default().chars().rev().collect();
        return Box::pin(stream::iter([working, build_chunk(reversed, None, true), completed].map(Ok)));
    };
    let ticks =
        (1..=chunk_count).map(move |number| build_chunk(number.to_string(), Some(number > 1), number == chunk_count));
    Box::pin(stream::iter([working].into_iter().chain(ticks).chain([completed]).enumerate()).then(
        async |(index, event)| {
            // The SDK disconnects a subscriber that falls 32 events behind.
            if index % 8 == 7 {
                tokio::task::yield_now().await;
            }
            Ok(event)
        },
    ))
}

struct Agent;

macro_rules! handler {
    ($server:ident) => {{
        impl $server::AgentExecutor for Agent {
            fn execute(&self, context: $server::ExecutorContext) -> EventStream {
                run_turn(context.task_id, context.context_id, context.message.as_ref())
            }

            fn cancel(&self, _: $server::ExecutorContext) -> EventStream {
                Box::pin(stream::empty())
            }
        }
        Arc::new($server::DefaultRequestHandler::new(Agent, $server::InMemoryTaskStore::new()))
    }};
}

#[tokio::main]
#[allow(non_local_definitions)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let address = SocketAddr::from(([127, 0, 0, 1], arguments.next().ok_or("usage: peer PORT [grpc]")?.parse()?));
    if arguments.next().is_some() {
        let service = A2aServiceServer::new(a2a_grpc::GrpcHandler::new(handler!(a2a_server_for_grpc)));
        return Ok(tonic::transport::Server::builder().tcp_nodelay(true).serve(address, service).await?);
    }
    let handler = handler!(a2a_server);
    let routes = a2a_server::jsonrpc::jsonrpc_router(handler.clone()).merge(a2a_server::rest::rest_router(handler));
    let listener = tokio::net::TcpListener::bind(address).await?;
    Ok(axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), routes).await?)
}
