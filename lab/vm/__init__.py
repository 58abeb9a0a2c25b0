"""The parts of `rdma-vm`."""
