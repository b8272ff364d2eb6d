//! Real guests, run through the library and the command line. This is one
//! binary because each would link all of Wasmtime.

mod adapting;
mod cache;
mod cli;
mod command;
mod deadline;
mod examples;
mod fusing;
mod gateway;
mod limits;
mod loading;
mod native;
mod reactor;
mod support;
