"""The hand-set constants of the default monitor. Its page shows this table."""

ARCHIVE = 32_768
"""The readings from which seasons are learned: three weeks of minutes. A faster dated stream is thinned."""

RECENT = 8_192
"""The latest readings, from which the noise and the limits are learned."""

GROWTH = 0.25
"""The model is fitted again when what it was fitted to has grown by this share, and after each alarm."""

LEVEL_MEMORY = 500
"""The level is a mean over about this many readings, so slower drift is followed and raises no alarm."""

REACH = 2.5
"""No reading counts for more than this many deviations, so that a lone one cannot set a chart off."""

SETTLE = 24
"""The readings after an alarm that belong to the same incident. The new level is that of their later half."""

LASTING = 200
"""A stretch this long is a regime of its own. A shorter one is a burst, and part of the noise."""

HABIT = 2
"""What the stream has done this often is its habit, and raises the limits. One incident does not."""

RECORD = 1.5
"""A brief excursion raises an alarm at once if it reaches this many times as far as the habitual peak."""

LOUDER = 2.0
"""Noise that grows this many times raises an alarm. A smaller change, or a fall, is only learned."""

CAUTION = 4.0
"""Limits rise by this over the root of the number of independent readings, for the error of the fit."""
