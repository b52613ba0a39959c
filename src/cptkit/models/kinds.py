"""What generic code needs to know about each kind of change, so that it never tests a `change_in` string."""

from typing import Literal, NamedTuple

Shape = Literal["levels", "constant", "lines", "broken line"]


class Kind(NamedTuple):
    """One value of `change_in`.

    Attributes
    ----------
    words : what changes, as in "a change in ..."
    signal : the signal that its changepoints imply: a level for each segment, one level for the whole
        series, a line for each segment, or one continuous line that bends
    parameters : which of a segment's "level", "slope" and "sd" describe the change, its size first.
        Empty if the change is in none of them
    spread, dependence : whether the residuals' deviation, or their dependence in time or between columns,
        may differ between segments
    patterned : whether segments differ in what repeats, which the plot then shows and the intervals weigh
    special_case_of : the wider kind to ask of a method that lacks this one
    """

    words: str
    signal: Shape = "levels"
    parameters: tuple[str, ...] = ()
    spread: bool = False
    dependence: bool = False
    patterned: bool = False
    special_case_of: str | None = None

    @property
    def sloped(self) -> bool:
        return self.signal in ("lines", "broken line")

    @property
    def steady_noise(self) -> bool:
        """Whether only the signal changes, so that one noise model serves every segment."""
        return not (self.spread or self.dependence)

    @property
    def in_signal(self) -> bool:
        """Whether the change is in a signal to which that noise is added."""
        return self.steady_noise and not self.patterned


KINDS = {
    "mean": Kind("level", parameters=("level",)),
    "var": Kind("spread", "constant", ("sd",), spread=True),
    "meanvar": Kind("level or spread", parameters=("level", "sd"), spread=True),
    "slope": Kind("slope", "broken line", ("slope",), special_case_of="trend"),
    "trend": Kind("level or slope", "lines", ("level", "slope")),
    "season": Kind("the season", patterned=True),
    "regression": Kind("the regression"),
    "distribution": Kind("distribution", parameters=("level", "sd"), spread=True),
    "autocorrelation": Kind("autocorrelation", dependence=True),
    "correlation": Kind("correlation", dependence=True),
    "shape": Kind("shape", spread=True, dependence=True, patterned=True),
    "arma": Kind("the ARMA model", dependence=True),
    "garch": Kind("the GARCH model", spread=True, dependence=True),
}


def kind_of(change_in: str) -> Kind:
    """The table's entry. A registered method may name its own kind, whose noise is not taken as steady."""
    return KINDS.get(change_in) or Kind(change_in, dependence=True)
