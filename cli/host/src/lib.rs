//! Reads a machine: its files, kernel modules, symbol versions and RDMA devices.
