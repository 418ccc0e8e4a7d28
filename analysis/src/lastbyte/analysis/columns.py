"""The columns of a result's samples, with their pandas types."""

# A point is one combination of the grid's values; a cell is one arm at one point.
POINT_COLUMNS = {
    "rtt_ms": "float64",
    "bandwidth_mbps": "float64",
    "uplink_mbps": "float64",
    "loss_pct": "float64",
    "loss_burst": "float64",  # missing: independent losses
    "loss_unit": "category",
    "jitter_ms": "float64",
    "jitter_distribution": "category",
    "queue_bytes": "Int64",  # missing: never drops
    "mtu": "int32",
    "congestion": "category",
    "initcwnd": "int32",
    "client_initcwnd": "int32",
    "client_slowdown": "float64",
    "server_slowdown": "float64",
    "transfer_bytes": "int64",
}
CELL_COLUMNS = {"arm": "category", **POINT_COLUMNS}

# What the two ends report. Values that a failed sample never reached are missing.
MEASURED_COLUMNS = {
    "status": "category",  # "ok", or the failure's name
    "connect_ms": "float64",
    "handshake_ms": "float64",
    "ttfb_ms": "float64",
    "ttlb_ms": "float64",
    "group": "category",  # as negotiated
    "hello_retry": "boolean",
    "resumed": "boolean",
    "early_data_accepted": "boolean",
    "handshake_bytes_up": "Int32",
    "handshake_bytes_down": "Int32",
    "retransmits": "Int32",
    "client_cpu_ms": "float64",
    "server_cpu_ms": "float64",
}

SAMPLE_COLUMNS = {
    **CELL_COLUMNS,
    "sample": "int32",
    **MEASURED_COLUMNS,
    "disturbed": "int16",  # earlier tries that the engine disturbed, and that were discarded
    "worker": "category",
}
