"""What the default policy's state machine acts on."""

from typing import NamedTuple


class Thresholds(NamedTuple):
    keep: float = 0.5
    """The probability at which a target stays `tracking`. Higher doubts sooner, also through partial cover."""
    half_life_seconds: float = 0.14
    """Of the odds of being on the target, from an answer to the next. `fitting/ageing.py` fits it."""
    resume: float = 0.7
    """The same for a jump, or for the target's own path after a miss."""
    regain: float = 0.93
    """The same anywhere else. Higher takes fewer strangers, and finds the target later."""
    guess: float = 0.15
    """Less likely candidates are not followed up, and do not move an `uncertain` box."""
    learn: float = 0.85
    """Only surer views enter memory. Lower adapts faster, and may learn an occluder."""
    renew: float = 0.95
    """The same for the network's second template. Lower follows faster changes, and may slide onto an occluder."""
    stale_seconds: float = 0.7
    """After this long without one, any view that may enter memory and scores better than usual renews it."""
    turn_below: float = 0.75
    """Below this share of its usual score, the target is also looked for turned. Higher is slower."""
    turn_score: float = 0.25
    """The share of that score which a turn has to gain, ..."""
    turn_likeness: float = 0.1
    """... and the likeness to the first view. Lower follows slighter turns, and takes partial cover for one."""
    confirm_seconds: float = 0.15
    """A find away from the target's path has to hold for this long."""
    dash: float = 6.0
    """Until it is `lost`, the target leaves its course by at most this many sides a second. Lower finds it later."""
    lost_seconds: float = 0.7
    """Of looking in vain, after which the target is `lost` and the whole image is searched."""
    refresh_seconds: float = 0.35
    """Between full passes, which renew the memory. Shorter is slower."""
    probe_seconds: float = 0.3
    """Between looks for look-alikes, by turns beside the target and anywhere. Shorter is slower."""
