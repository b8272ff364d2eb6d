//! Real guests, run through the library and the command line. This is one
//! binary because each would link all of Wasmtime.

mod adapting;
mod builtin;
mod bundles;
mod cache;
mod cli;
mod command;
mod composing;
mod config;
mod deadline;
mod examples;
mod files;
mod fusing;
mod gateway;
mod http;
mod images;
mod limits;
mod loading;
mod native;
mod oversized;
mod packaging;
mod preinit;
mod programs;
mod quota;
mod reactor;
mod realms;
mod recovery;
mod reflection;
mod sdk;
mod serve;
mod sessions;
mod subako;
mod support;
mod templates;
mod typed;
