"""The order between launches, copies and the host, and the races that its absence allows."""
