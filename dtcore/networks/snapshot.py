"""What a forward pass may change in a net, so that it can be run again from the same start."""

from functools import cache

from torch import Tensor, nn

from dtcore.plugins.classes import is_users


class Snapshot:
    """The buffers, and the attributes of a user's modules. A list's content is not copied."""

    def __init__(self, network: nn.Module, *, copy: bool = True) -> None:
        self._network, modules = network, list(network.modules())
        self._attributes = [(module, dict(vars(module))) for module in modules if is_users(module)]
        self.buffers = [
            (module, name, buffer) for module in modules for name, buffer in module._buffers.items()
        ]
        self._presents: list[Snapshot] = []
        if copy:
            self.buffers = self._copies()

    def restore(self, *, copy: bool = True) -> None:
        for module, attributes in self._attributes:
            vars(module).clear()
            vars(module).update(attributes)
        for module, name, buffer in self._copies() if copy else self.buffers:
            module._buffers[name] = buffer

    def __enter__(self) -> None:
        """Go back to the snapshot within a block, and then to the present."""
        self._presents.append(Snapshot(self._network, copy=False))
        self.restore()

    def __exit__(self, *error: object) -> None:
        self._presents.pop().restore(copy=False)

    def _copies(self) -> list[tuple[nn.Module, str, Tensor | None]]:
        clone = cache(Tensor.clone)  # A buffer that modules share stays shared.
        return [(m, name, b if b is None else clone(b)) for m, name, b in self.buffers]
