"""The thresholds of an evaluation."""

from uavloc.settings.base import Section


class EvaluationSettings(Section):
    """The thresholds of an evaluation."""
