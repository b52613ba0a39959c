"""The hand-set constants of the default, and of the models that it fits. Its page shows this table."""

ODDS = 0.0
"""The log odds of mattering at which a change is reported: more likely than not."""

REALITY = 0.3
"""What being real counts for in a set of changes, against 1 for mattering: enough to prefer the cleaner."""

ANOTHER_LOOK = 1.0
"""What a further look at the same column, at its blocks or its outliers' spread, adds to the log odds."""

PER_COLUMN = 1.5
"""With p columns, the log odds needed rise by this times log p: a little over Bonferroni's correction."""

KEEP = -1.0
"""The log odds of being real under which a proposal goes. Below even, as a lost change hides others."""

SURE = 3.0
"""Log odds this far from `KEEP` settle the matter, so that the search need not go one step at a time."""

PROPOSAL = 1.5
"""A proposal saves this times log n in deviance: half of MBIC's penalty, so that few changes are missed."""

ATTEMPTS = 4
"""How often pruning may start again with further proposals. It nearly always stops at the second."""

CLIP = 3.0
"""Beyond this many deviations, a point is drawn in or set aside."""

TIED = 0.15
"""With this share of equal neighbours, values are counts or coarsely rounded, and rare ones no outliers."""

LONGEST_EPISODE = 30
"""A longer excursion is a stretch of the series in its own right, and is not set aside."""

SHORTEST_REGIME = 10
"""Two levels in turn are regimes, and no season, when each lasts this long. A variance needs as many."""

EVIDENCE = 16.0
"""The deviance, four standard errors, that a season or any other part of the model must save."""

SEASONAL_PENALTY = 3.0
"""What each parameter of a season adds to a description. A little over Akaike's 2, as they were chosen."""

LEAST_CYCLES = 2
"""The fewest cycles of a season. One is no repetition."""

MOST_FOUND_SEASONS = 2
"""How many periods are sought besides the calendar's. A third is nearly always an echo of those."""

VISIBLE = 0.1
"""A smaller share of the variance or the deviation goes unseen on a plot."""

PRECISION = 1e-3
"""A fitted season is exact to no more than this share of its size, so less than that is no change."""

WANDERING = 4.0
"""Noise wanders when its variance is this many times that of its innovations."""

TAILS = 4.0
"""The degrees of freedom of the t distribution by which two descriptions of a series are compared."""

SHAPE_STRENGTH = 1.25
"""The strength that a change of shape needs, where 1 is the threshold of the method `shape` itself."""

COMPONENTS = 2
"""How many principal components are judged beside the columns, for changes that are faint in each."""

WINDOW = 16_000
"""The longest series that the judge was fitted to, and so the most that it sees at once."""

BLOCK = 16
"""A longer series is also judged as means of this many points: few enough that a window holds many."""
