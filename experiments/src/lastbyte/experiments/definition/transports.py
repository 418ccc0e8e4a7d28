"""Settings that only one transport honours. A sweep may mix transports, but states nothing in vain."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from lastbyte.schema.arm import ARM_SETTINGS, Arm
from lastbyte.schema.conditions import ONE_TRANSPORT_ONLY, UDP_IP_HEADER_BYTES, Conditions
from lastbyte.schema.errors import InputError
from lastbyte.schema.setting import Setting

Points = Mapping[Conditions, tuple[str, ...]]


def _transport(arm: Arm, point: Conditions) -> str:
    return str(arm.overrides.get("transport", point.transport))


def _in_vain(setting: Setting, place: str = "") -> InputError:
    return InputError(
        f"{place}{setting.key} is for {str(setting.only).upper()} only, and no connection that it applies to "
        f'uses that: set transport to "{setting.only}", or remove {setting.key}'
    )


def _check_datagrams(met: Conditions) -> None:
    assert met.datagram_size
    assert met.initial_padding
    if (needed := met.datagram_size + UDP_IP_HEADER_BYTES) > met.mtu:
        raise InputError(f"QUIC's datagrams of {met.datagram_size} B need an mtu of {needed}, not {met.mtu}")
    if met.initial_padding > met.client_initcwnd * met.datagram_size:
        raise InputError(
            f"initial_padding of {met.initial_padding} B does not fit the client's first window: "
            "lower it, or raise client_initcwnd"
        )


def check_transports(arms: Mapping[str, Arm], points: Points) -> None:
    """`points` are a grid's, or the extremes of populations."""
    used: dict[str, set[str]] = {name: set() for name in arms}
    for point, names in points.items():
        for name in names:
            used[name].add(transport := _transport(arms[name], point))
            if transport == "quic":
                _check_datagrams(arms[name].meeting(point))
    for name, arm in arms.items():
        stated = [each for each in ONE_TRANSPORT_ONLY if each.column in arm.overrides]
        stated += [
            each for each in ARM_SETTINGS.values() if each.only and getattr(arm, each.column) != each.default
        ]
        if ignored := [each for each in stated if each.only not in used[name]]:
            raise _in_vain(ignored[0], f"arms.{name}: ")
    for each in ONE_TRANSPORT_ONLY:
        giving = [point for point in points if getattr(point, each.column) != each.default]
        if giving and not any(
            _honours(each, point, map(arms.__getitem__, points[point])) for point in giving
        ):
            raise _in_vain(each)


def _honours(setting: Setting, point: Conditions, arms: Iterable[Arm]) -> bool:
    return any(_transport(arm, point) == setting.only for arm in arms)


def without_repeats(arms: Mapping[str, Arm], points: Points) -> dict[Conditions, tuple[str, ...]]:
    """Joins the points that differ only in values which all their arms ignore."""
    joined: dict[Conditions, tuple[str, ...]] = {}
    for point, names in points.items():
        ignored = {
            each.column: each.default
            for each in ONE_TRANSPORT_ONLY
            if getattr(point, each.column) != each.default
            and not _honours(each, point, map(arms.__getitem__, names))
        }
        plain = replace(point, **ignored) if ignored else point
        earlier = joined.get(plain, ())
        joined[plain] = tuple(name for name in arms if name in names or name in earlier)
    return joined
