"""The default method. `decision.auto` is the whole decision, and docs/methods/auto.md explains it."""

from cptkit.detectors.auto.decision import auto

__all__ = ["auto"]
