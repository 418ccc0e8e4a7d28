"""The columns of a result's samples, with their pandas types."""

from lastbyte.schema.conditions import CONDITIONS

CONDITION_COLUMNS = {each.column: each.kind.dtype for each in CONDITIONS.values()}

# Which connection a row is.
ROUND_COLUMNS = {
    "population": "category",  # missing: a grid's point
    "sample": "int32",  # the round's number, which the arms share
    "seed": "Int64",
}

# What a driver reports. Values that a failed sample never reached are missing.
MEASURED_COLUMNS = {
    "status": "category",  # "ok", or the failure's name
    "connect_ms": "float64",
    "handshake_ms": "float64",
    "ttfb_ms": "float64",
    "ttlb_ms": "float64",
    "group": "category",  # as negotiated
    "certificate_form": "category",  # x509, mtc-standalone or mtc-landmark; missing: resumed
    "hello_retry": "boolean",
    "resumed": "boolean",
    "early_data_accepted": "boolean",
    "handshake_bytes_up": "Int32",
    "handshake_bytes_down": "Int32",
    "retransmits": "Int32",
    "amplification_stalled": "boolean",  # missing over TCP
    "client_cpu_ms": "float64",
    "server_cpu_ms": "float64",
    # Of other programs than ours, from the wire.
    "handshakes": "Int32",  # connections that finished theirs
    "response_bytes": "Int64",  # all that the server sent after them
    "output": "category",  # of a failure: its cause, and the last that each end wrote
}

# A cell is one arm at one point. Its conditions are those that the arm met, its own settings included.
CELL_COLUMNS = {"point": "int32", "arm": "category", **CONDITION_COLUMNS}

SAMPLE_COLUMNS = {
    **CELL_COLUMNS,
    **ROUND_COLUMNS,
    **MEASURED_COLUMNS,
    "disturbed": "int16",  # earlier tries that the engine disturbed, and that were discarded
    "worker": "category",
}
