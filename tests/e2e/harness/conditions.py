"""Cluster API's two sets of conditions, and how its controllers sum them up."""

from typing import NamedTuple

SEVERITIES = ["Error", "Warning", "Info"]


class Condition(NamedTuple):
    """`holds` is None for Unknown. Only the old set has a severity, and there a true condition has no reason."""

    type: str
    holds: bool | None = True
    reason: str = ""
    message: str = ""
    severity: str = ""

    def named(self, type_):
        return self._replace(type=type_)


def unmet(type_, reason, message="", severity="Info"):
    return Condition(type_, False, reason, message, severity)


def state(type_, holds, message=""):
    """One of the new set whose reason is its own name, as in ScalingUp and NotScalingUp."""
    return Condition(type_, holds, type_ if holds else f"Not{type_}", message if holds else "")


def find(conditions, type_):
    return next((condition for condition in conditions if condition.type == type_), None)


def worst(type_, conditions):
    """The old summary: the reason and message of the first of the most severe."""
    false = [condition for condition in conditions if condition and condition.holds is False]
    return min(false, key=lambda c: SEVERITIES.index(c.severity)).named(type_) if false else Condition(type_)


def summary(type_, parts, word="Ready"):
    """The new summary. `parts` is {name: condition}, and the message has a line for each that does not hold."""
    bad = {name: condition for name, condition in parts.items() if not condition.holds}
    if not bad:
        return Condition(type_, True, word)

    def line(name, condition):
        text = condition.message or condition.reason
        return f"* {name}:" + ("\n  " + text.replace("\n", "\n  ") if text.startswith("*") else f" {text}")

    is_false = any(condition.holds is False for condition in bad.values())
    message = "\n".join(line(*pair) for pair in list(bad.items())[:3])
    return Condition(type_, False if is_false else None, f"Not{word}" if is_false else f"{word}Unknown", message)
