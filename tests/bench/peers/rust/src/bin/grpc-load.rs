//! The gRPC equivalent of `load.lua`: wrk does not support gRPC. Usage: grpc-load PORT CONNECTIONS SECONDS
use std::time::{Duration, Instant};

use a2a_pb::proto::{
    Message, Part, Role, SendMessageRequest, SendMessageResponse, TaskState, part, send_message_response,
};
use bytes::Bytes;
use prost::Message as _;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

fn encode_request(id: String) -> Bytes {
    let parts = vec![Part { content: Some(part::Content::Text("Hello, A2A!".into())), ..Part::default() }];
    let message = Message { message_id: id, role: Role::User.into(), parts, ..Message::default() };
    let body = SendMessageRequest { message: Some(message), ..SendMessageRequest::default() }.encode_to_vec();
    [&[0][..], &(body.len() as u32).to_be_bytes(), &body].concat().into()
}

fn is_valid_response(reply: &[u8]) -> bool {
    let payload = reply.get(5..).and_then(|body| SendMessageResponse::decode(body).ok()?.payload);
    let Some(send_message_response::Payload::Task(task)) = payload else { return false };
    let mut parts = task.artifacts.iter().flat_map(|artifact| &artifact.parts);
    task.status.is_some_and(|status| status.state == TaskState::Completed as i32)
        && parts.any(|part| matches!(&part.content, Some(part::Content::Text(text)) if text == "!A2A ,olleH"))
}

/// Returns the latencies of one connection's valid responses, and the count of invalid responses.
async fn run_connection(port: u16, connection: usize, deadline: Instant) -> Result<(Vec<Duration>, usize), BoxError> {
    let socket = tokio::net::TcpStream::connect(("127.0.0.1", port)).await?;
    socket.set_nodelay(true)?;
    let (mut client, driver) = h2::client::handshake(socket).await?;
    tokio::spawn(driver);
    let uri: http::Uri = format!("http://127.0.0.1:{port}/lf.a2a.v1.A2AService/SendMessage").parse()?;
    let mut latencies = Vec::new();
    let mut failure_count = 0;
    while Instant::now() < deadline {
        let start = Instant::now();
        let head = http::Request::post(&uri).header("content-type", "application/grpc").header("te", "trailers");
        client = client.ready().await?;
        let (response, mut body) = client.send_request(head.header("a2a-version", "1.0").body(())?, false)?;
        body.send_data(encode_request(format!("{}-{connection}-{}", std::process::id(), latencies.len())), true)?;
        let mut frames = response.await?.into_body();
        let mut reply = Vec::new();
        while let Some(frame) = frames.data().await.transpose()? {
            frames.flow_control().release_capacity(frame.len())?;
            reply.extend(frame);
        }
        if is_valid_response(&reply) { latencies.push(start.elapsed()) } else { failure_count += 1 }
    }
    Ok((latencies, failure_count))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let numbers = std::env::args().skip(1).map(|argument| argument.parse()).collect::<Result<Vec<u16>, _>>()?;
    let [port, connection_count, seconds] = numbers[..] else {
        return Err("usage: grpc-load PORT CONNECTIONS SECONDS".into());
    };
    let start = Instant::now();
    let deadline = start + Duration::from_secs(seconds.into());
    let tasks: Vec<_> =
        (0..connection_count.into()).map(|index| tokio::spawn(run_connection(port, index, deadline))).collect();
    let mut latencies = Vec::new();
    let mut failure_count = 0;
    for task in tasks {
        let (task_latencies, task_failures) = task.await??;
        latencies.extend(task_latencies);
        failure_count += task_failures;
    }
    latencies.sort();
    let get_percentile =
        |percent: usize| latencies.get(latencies.len() * percent / 100).map_or(0.0, Duration::as_secs_f64);
    let success_count = latencies.len();
    let elapsed = start.elapsed().as_secs_f64();
    println!("result {success_count} {failure_count} {elapsed} {} {}", get_percentile(50), get_percentile(99));
    Ok(())
}
