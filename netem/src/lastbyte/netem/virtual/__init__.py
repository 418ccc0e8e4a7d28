"""The `virtual` engine: real TCP and real netem in User-Mode Linux, which skips idle time."""
