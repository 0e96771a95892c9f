//! The store tests: one suite that runs on both backends, and the tests specific to each.

/// Runs each named `async fn(Fixture)` as a test on each backend.
macro_rules! test_each_backend {
    ($($name:ident),* $(,)?) => {
        $(mod $name {
            #[tokio::test]
            async fn sqlite() {
                super::$name(crate::fixture::Fixture::open_sqlite()).await
            }

            #[tokio::test]
            async fn postgres() {
                super::$name(crate::fixture::Fixture::open_postgres().await).await
            }
        })*
    };
}

mod certificates;
mod connecting;
mod deletion;
mod fairness;
mod fixture;
mod listing;
mod outages;
mod paged_reads;
mod plugins;
mod push;
mod retention;
mod samples;
mod scale;
mod sharing;
mod sqlite;
mod state;
mod state_machine;
mod state_retention;
mod tasks;
mod usage;
