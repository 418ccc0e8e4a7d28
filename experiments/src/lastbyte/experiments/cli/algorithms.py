"""`lastbyte algorithms`."""

from lastbyte.schema.algorithms import GROUPS, SIGNATURES


def algorithms() -> None:
    """List the key exchange groups and signature algorithms, with their sizes in bytes."""
    from rich.console import Console
    from rich.table import Column, Table

    def table(name: str, *sizes: str) -> Table:
        numbers = (Column(size, justify="right") for size in sizes)
        return Table(Column(name, min_width=18), *numbers, "Kind", box=None, pad_edge=False)

    groups = table("group", "Client share", "Server share")
    for group in GROUPS.values():
        groups.add_row(
            group.name, f"{group.client_share_bytes:,}", f"{group.server_share_bytes:,}", group.kind
        )
    signatures = table("signature", "  Public key", "   Signature")
    for each in SIGNATURES.values():
        kind = "post-quantum" if each.post_quantum else "classical"
        kind += "" if each.tls_scheme else ", issuers only"
        signatures.add_row(each.name, f"{each.public_key_bytes:,}", f"{each.signature_bytes:,}", kind)
    Console().print(groups, "", signatures)
