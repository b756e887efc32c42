"""Following a target that a fast turn of the camera blurs. The network finds it again in a template blurred alike."""

from ragtrack_core.tracking.references import References, Template

_LEAST_SMEAR_SIDES, _LEAST_SMEAR_PIXELS = 0.05, 2
_EXPOSURE = 0.008
"""A guess, in seconds. If the images are sharper, the first template still fits them."""
_SMEAR_TOLERANCE = 1 / 3


def blurs(sweep: complex, side: float) -> bool:
    """The sweep is in sides a second."""
    return abs(sweep) * _EXPOSURE > max(_LEAST_SMEAR_SIDES, _LEAST_SMEAR_PIXELS / side)


class Slew:
    def __init__(self) -> None:
        self.unconfirmed = 0.0
        """Seconds since the network last found the target."""
        self._smear = 0j

    def needs_full_pass(self, references: References, template: Template, sweep: complex) -> bool:
        """Also blurs the second template to suit this sweep."""
        smear = sweep * _EXPOSURE
        if min(abs(smear - self._smear), abs(smear + self._smear)) < _SMEAR_TOLERANCE * abs(smear):
            return self.unconfirmed > 0
        self._smear = smear
        references.renew(template.smeared(smear))
        return True
