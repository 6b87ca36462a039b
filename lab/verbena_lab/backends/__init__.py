"""A backend of the lab starts the daemons, the network and the guests, each in its own way."""

from collections.abc import Callable

from ..guest import Guest
from ..site import Site
from . import local, roce, verbs

BACKENDS: dict[str, Callable[[Site], list[Guest]]] = {
    "local": local.start,
    "roce": roce.start,
    "verbs": verbs.start,
}
