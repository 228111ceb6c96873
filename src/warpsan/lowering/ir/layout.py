"""Where shared and local variables lie."""

from warpsan.isa.windows import LOCAL_WINDOW
from warpsan.lowering.kernel import Home, Placed
from warpsan.ptx.variables import Declared
from warpsan.sizes import round_up

FIRST_LOCAL_ADDRESS = 16
GENERIC_LOCAL = "generic local"
_FIRST_SHARED_ADDRESS = 1024
_SMALLEST_GAP, _LARGEST_GAP = 128, 4096
_ALL_GAPS = 16384  # a matrix descriptor reaches only 256 KiB
_GENERIC_SUFFIX = "@generic"


class Layout:
    """Until the last pass these variables stay symbols, so that the analyses can tell them apart."""

    def __init__(self) -> None:
        self.spaces: dict[str, str] = {}  # by symbol; global and constant variables are not here
        self.addresses: dict[str, int] = {}
        self.local_sizes: dict[str, int] = {}
        self.dynamic_shared_name: str | None = None
        self._shared: dict[str, Declared] = {}
        self._dynamic: dict[str, None] = {}

    def add_shared(self, symbol: str, declared: Declared, dynamic: bool) -> None:
        self.spaces[symbol] = "shared"
        if dynamic:
            self._dynamic[symbol] = None
            self.dynamic_shared_name = self.dynamic_shared_name or declared.name
        else:
            self._shared[symbol] = declared

    def add_local(self, address: int, size: int) -> str:
        symbol = f"#{len(self.spaces)}"
        self.local_sizes[symbol] = size
        self.spaces |= {symbol: "local", generic_symbol(symbol): GENERIC_LOCAL}
        self.addresses |= {symbol: address, generic_symbol(symbol): LOCAL_WINDOW + address}
        return symbol

    def storage(self, symbol: str) -> str:
        """One name for all the symbols that stand for the same bytes."""
        return next(iter(self._dynamic)) if symbol in self._dynamic else local_symbol(symbol)

    def homes(self) -> dict[str, Home]:
        return {
            symbol: Home(self.storage(symbol), self.spaces[symbol] == "shared", address)
            for symbol, address in self.addresses.items()
        }

    def place_shared(self) -> tuple[tuple[Placed, ...], int]:
        """Returns the static variables, and the address of the dynamic ones."""
        placed, end = [], _FIRST_SHARED_ADDRESS
        for symbol, declared in self._shared.items():
            # Programs rely on more alignment than they declare, as a lone variable gets on the device.
            address = self.addresses[symbol] = round_up(end, max(declared.align, _SMALLEST_GAP))
            placed.append(Placed(declared.name, address, declared.size))
            gap = max(_SMALLEST_GAP, min(_LARGEST_GAP, _ALL_GAPS // len(self._shared)))
            end = address + declared.size + gap
        dynamic = round_up(end, 1024)
        self.addresses |= dict.fromkeys(self._dynamic, dynamic)
        return tuple(placed), dynamic


def generic_symbol(symbol: str) -> str:
    return symbol + _GENERIC_SUFFIX


def local_symbol(symbol: str) -> str:
    return symbol.removesuffix(_GENERIC_SUFFIX)
