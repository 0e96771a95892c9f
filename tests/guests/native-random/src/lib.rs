//! A Python extension that uses Rust's thread-local generators, and registers no fork hook.

#[pyo3::pymodule]
mod native_random {
    #[pyo3::pyfunction]
    fn draw_numbers() -> Vec<String> {
        vec![rand::random::<u64>().to_string(), fastrand::u64(..).to_string()]
    }
}
