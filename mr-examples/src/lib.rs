//! The jobs of the `mr` command. Each is one module on `mr-core`'s public API, with its flags in
//! `Args` and its work in `run`.

pub mod examples;
pub mod tools;
pub mod tutorials;
