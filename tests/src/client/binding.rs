//! The protocol bindings that a client can use.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    JsonRpc,
    JsonRpc03,
    Rest,
    Grpc,
}

impl Binding {
    pub const ALL: [Self; 4] = [Self::JsonRpc, Self::JsonRpc03, Self::Rest, Self::Grpc];
    /// The A2A 1.0 bindings. Only these have `ListTasks`.
    pub const V1: [Self; 3] = [Self::JsonRpc, Self::Rest, Self::Grpc];
}

/// Runs `test` with each of `bindings`. The output of a failed test ends with the binding that failed.
pub async fn for_each_binding(bindings: impl IntoIterator<Item = Binding>, mut test: impl AsyncFnMut(Binding)) {
    for binding in bindings {
        println!("binding: {binding:?}");
        test(binding).await;
    }
}
