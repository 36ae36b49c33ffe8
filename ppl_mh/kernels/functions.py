"""The kinds of compiled function, and how each is cached, linked and called."""

import contextlib
import ctypes
import functools
import inspect
import linecache
import logging
import re
import uuid
from collections.abc import Callable
from types import FunctionType
from typing import Any, Self

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import caching, sigutils, types
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin
from numba.np.numpy_support import as_dtype

from ppl_mh.kernels import backend, cache

# Neither flag lets LLVM assume that NaN and infinity are absent. Adding "nsz" would let it
# reorder a caller's sums into the strict functions that it inlines.
STRICT = frozenset({"contract"})
RELAXED = STRICT | {"reassoc"}

_by_symbol: dict[str, "External"] = {}


def parse(signature: str | Signature) -> Signature:
    """Read a numba signature, in which `float64*` may stand for `CPointer(float64)`."""
    if isinstance(signature, str):
        signature = re.sub(r"(\w+)\s*\*", r"CPointer(\1)", signature)
    arguments, result = sigutils.normalize_signature(signature)
    return result(*arguments)


def _source_digest(file: str) -> str:
    linecache.checkcache(file)
    # With no source to go by, nothing that another process compiled can be trusted.
    return cache.digest(linecache.getlines(file) or uuid.uuid4())


def identify(function: Callable, *options: object) -> str:
    """A name that changes whenever the function's code can."""
    code = function.__code__
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    held = [c.tobytes() if isinstance(c, np.ndarray) else c for c in captured]
    place = _source_digest(code.co_filename), code.co_firstlineno
    name = re.sub(r"\W", "_", function.__name__, flags=re.ASCII)
    return f"{name}_{cache.digest(place, held, options)}"


def _link_symbol(symbol: str) -> None:
    if symbol in _by_symbol:
        _by_symbol[symbol].link()
    elif not llvm.address_of_symbol(symbol):
        raise LookupError(symbol)


def _fetch_or_build(
    symbol: str, build: Callable[[], tuple[list[str], Any]]
) -> tuple[list[str], Any]:
    """The symbols that a function calls, all linked, and its code."""

    def linked(entry: tuple[list[str], Any]) -> tuple[list[str], Any]:
        for name in entry[0]:
            _link_symbol(name)
        return entry

    with contextlib.suppress(LookupError):  # it calls a kernel that has since changed
        if entry := cache.fetch(symbol):
            return linked(entry)
    entry = build()
    cache.store(symbol, entry)
    return linked(entry)


@functools.cache
def _announce() -> None:
    logging.getLogger("ppl_mh").info("Compiling kernels for this machine. Later runs reuse them.")


def _pointer_to(dtype: np.dtype) -> Callable[[Any], int]:
    def address(array: Any) -> int:
        if not isinstance(array, np.ndarray):
            return int(array)
        if array.dtype != dtype or not array.flags.c_contiguous:
            raise TypeError(
                f"expected a contiguous {dtype} array, not {array.dtype} {array.strides}"
            )
        return array.ctypes.data

    return address


def _from_python(address: int, signature: Signature) -> Callable:
    """Wrap a C function so that it takes arrays for pointers. It runs without the GIL."""

    def c_type(t: types.Type) -> Any:
        if isinstance(t, types.CPointer):
            return ctypes.c_void_p
        return None if t == types.none else np.ctypeslib.as_ctypes_type(as_dtype(t))

    function = ctypes.CFUNCTYPE(*map(c_type, (signature.return_type, *signature.args)))(address)
    converters: list[Callable] = [
        _pointer_to(as_dtype(t.dtype)) if isinstance(t, types.CPointer) else lambda value: value
        for t in signature.args
    ]
    return lambda *values: function(*[c(v) for c, v in zip(converters, values, strict=True)])


class Native:
    """Something that compiled code can call by name."""

    symbol: str

    def __repr__(self) -> str:
        return self.symbol

    def link(self) -> Self:
        """Make ready to be called from compiled code."""
        return self

    def resolve(self, arguments: tuple[types.Type, ...]) -> Signature:
        raise NotImplementedError

    def emit(self, context: Any, builder: Any, signature: Signature, values: Any) -> Any:
        raise NotImplementedError

    @functools.cached_property
    def _numba_type_(self) -> types.Function:
        def generic(template: Any, arguments: Any, keywords: Any) -> Signature | None:
            signature = self.resolve(tuple(map(types.unliteral, arguments)))
            fits = len(arguments) == len(signature.args) and not keywords
            pairs = zip(arguments, signature.args, strict=False)
            return (
                signature if fits and all(template.context.can_convert(*p) for p in pairs) else None
            )

        lower_builtin(self, types.VarArg(types.Any))(self.emit)
        template = type(self.symbol, (AbstractTemplate,), {"key": self, "generic": generic})
        return types.Function(template)


class External(Native):
    """A C function, called by symbol. `locate` gives its address when it is first needed."""

    def __init__(self, symbol: str, signature: str | Signature, locate: Callable[[], int]) -> None:
        self.symbol, self.signature, self._locate = symbol, parse(signature), locate
        self._address = 0
        _by_symbol[symbol] = self

    @property
    def address(self) -> int:
        return self.link()._address

    def link(self) -> Self:
        if not self._address:
            with global_compiler_lock:
                address = self._locate()
                llvm.add_symbol(self.symbol, address)
                self._address = address
        return self

    def resolve(self, arguments: tuple[types.Type, ...]) -> Signature:
        return self.signature

    def emit(self, context: Any, builder: Any, signature: Signature, values: Any) -> Any:
        loader = functools.partial(_link_symbol, self.link().symbol)
        context.add_linking_libs([backend.Dependency(None, [loader])])
        return backend.emit_call(context, builder, self.symbol, signature, values)

    @functools.cached_property
    def _callable(self) -> Callable:
        return _from_python(self.address, self.signature)

    def __call__(self, *values: Any) -> Any:
        return self._callable(*values)


def _is_helper(value: object) -> bool:
    """Whether this is a Python function that numba has no implementation of."""
    return inspect.isfunction(value) and backend.is_unknown(value)


@functools.cache
def _helper(function: FunctionType, fastmath: frozenset[str]) -> "Inline":
    return Inline(function, None, fastmath)


def _with_helpers(function: Callable, fastmath: frozenset[str]) -> Callable:
    """A copy of the function in which the plain Python functions that it names are inlined."""
    code, names = function.__code__, function.__globals__
    helpers = {n: _helper(f, fastmath) for n in code.co_names if _is_helper(f := names.get(n))}
    return FunctionType(code, names | helpers, closure=function.__closure__)


class Kernel(External):
    """A function compiled on its own, on first use, and kept on disk as object code."""

    has_table = False

    def __init__(
        self, function: Callable, signature: str | Signature, fastmath: frozenset[str]
    ) -> None:
        functools.update_wrapper(self, function)
        self.function, self.fastmath = function, fastmath
        symbol = identify(function, str(parse(signature)), sorted(fastmath))
        super().__init__(symbol, signature, self._load)

    def optimised(self) -> llvm.ModuleRef:
        arguments, result = self.signature.args, self.signature.return_type
        function = _with_helpers(self.function, self.fastmath)
        module, _ = backend.lower(
            function, self.symbol, arguments, result, self.fastmath, has_table=self.has_table
        )
        backend.optimise(module, vectorise=True)
        return module

    @global_compiler_lock
    def assembly(self) -> str:
        return backend.machine().emit_assembly(self.optimised())

    def _build(self) -> tuple[list[str], bytes]:
        if self.function.__module__.startswith(f"{__package__}."):
            _announce()
        module = self.optimised()
        return backend.imports(module), backend.machine().emit_object(module)

    def _load(self) -> int:
        return backend.load(_fetch_or_build(self.symbol, self._build)[1], self.symbol)


class Routine(Kernel):
    has_table = True


class Inline(Native):
    """A function kept on disk as LLVM bitcode, which becomes part of each caller.

    Without a signature, there is one version for each list of argument types.
    """

    def __init__(
        self, function: Callable, signature: str | Signature | None, fastmath: frozenset[str]
    ) -> None:
        functools.update_wrapper(self, function)
        self.function, self.fastmath = function, fastmath
        self.signature = parse(signature) if signature else None
        self.symbol = identify(function, str(self.signature), sorted(fastmath))
        self._versions: dict[tuple, tuple[str, Signature, backend.Dependency]] = {}
        self._kernels: dict[tuple, Kernel] = {}

    def _build(self, symbol: str, arguments: tuple) -> tuple[list[str], tuple[Signature, bytes]]:
        function = _with_helpers(self.function, self.fastmath)
        result = self.signature.return_type if self.signature else None
        module, signature = backend.lower(function, symbol, arguments, result, self.fastmath, True)
        backend.optimise(module, vectorise=False)
        module.get_function(symbol).linkage = "linkonce_odr"
        return backend.imports(module), (signature, module.as_bitcode())

    @global_compiler_lock
    def _version(self, arguments: tuple) -> tuple[str, Signature, backend.Dependency]:
        if arguments not in self._versions:
            symbol = f"{self.symbol}_{cache.digest(*map(str, arguments))[:12]}"
            build = functools.partial(self._build, symbol, arguments)
            imports, (signature, bitcode) = _fetch_or_build(symbol, build)
            loaders = [functools.partial(_link_symbol, name) for name in imports]
            self._versions[arguments] = symbol, signature, backend.Dependency(bitcode, loaders)
        return self._versions[arguments]

    def resolve(self, arguments: tuple[types.Type, ...]) -> Signature:
        return self.signature or self._version(arguments)[1]

    def emit(self, context: Any, builder: Any, signature: Signature, values: Any) -> Any:
        symbol, _, dependency = self._version(signature.args)
        context.add_linking_libs([dependency])
        return backend.emit_call(context, builder, symbol, signature, values)

    def __call__(self, *values: Any) -> Any:
        given = map(numba.typeof, values)
        arguments = tuple(
            types.CPointer(t.dtype) if isinstance(t, types.Array) else t for t in given
        )
        if arguments not in self._kernels:
            self._kernels[arguments] = Kernel(self.function, self.resolve(arguments), self.fastmath)
        return self._kernels[arguments](*values)


class DispatcherCache(caching.NullCache):
    """Keeps an ordinary numba function in this package's cache."""

    def __init__(self, function: Callable) -> None:
        self.symbol = identify(function)

    def _key(self, signature: Any) -> str:
        return f"{self.symbol}_{cache.digest(str(signature))[:12]}"

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        target_context.refresh()
        entry = cache.fetch(self._key(sig))
        with contextlib.suppress(LookupError):
            return entry and CompileResult._rebuild(target_context, *entry)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:
            cache.store(self._key(sig), cres._reduce())
