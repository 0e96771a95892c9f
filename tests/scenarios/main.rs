//! Black-box scenarios: real components in a real `warren` process, called over loopback. One binary, to link once.

mod cluster;
mod commands;
mod console;
mod delegation;
mod examples;
mod frameworks;
mod hosting;
mod interop;
mod isolation;
mod languages;
mod models;
mod operations;
mod protocol;
mod services;
mod telemetry;
mod tenancy;
