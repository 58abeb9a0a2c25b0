//! The hooks of deploy/slurm, under a real slurmctld and real slurmds.

mod gate;
mod health;
mod reservations;
mod site;
mod topology;
