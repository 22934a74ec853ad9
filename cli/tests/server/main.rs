//! The local server, as its callers, its pages and its receivers see it.

mod admin;
mod chart;
mod commands;
mod damage;
mod duplicates;
mod fetching;
mod limits;
mod links;
mod program;
mod refusals;
mod releases;
mod requests;
mod retention;
mod support;
mod webhooks;
