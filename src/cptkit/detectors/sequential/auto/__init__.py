"""The default monitor: it learns a stream's season and noise, and charts what they do not explain."""

from cptkit.detectors.sequential.auto.options import auto

__all__ = ["auto"]
