//! Tests of the binary, as a user runs it.

#![allow(clippy::unwrap_used, reason = "a failed step fails the test")]

mod api;
mod backups;
mod captures;
mod chart;
mod congestion;
mod console;
mod demo;
mod docs;
mod doctor;
mod errors;
mod explain;
mod files;
mod flows;
mod ib;
mod kube;
mod lab;
mod leaf_spine;
mod matrix;
mod monitoring;
mod nccl_worker;
mod network;
mod nics;
mod notify;
mod overload;
mod package;
mod passes;
mod recovery;
mod replicas;
mod runner;
mod slurm;
mod support;
mod switch_dumps;
mod switches;
mod up;
