//! A guest's HTTP requests to a granted model, as provider libraries send them.

mod fixture;
mod metering;
mod object_ids;
mod refusals;
mod requests;
