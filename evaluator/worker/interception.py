"""Wraps a framework's methods so that an adapter is told when each call begins and ends.

Plain methods, coroutines, generators and async generators are all supported.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .recorder import SpanRecorder


@dataclass
class InterceptedCall:
    """The arguments of an intercepted call, which an adapter may change before it is made."""

    args: list[Any]
    kwargs: dict[str, Any]

    def get(self, position: int, name: str) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name)

    def set(self, position: int, name: str, value: Any) -> None:
        if position < len(self.args):
            self.args[position] = value
        else:
            self.kwargs[name] = value


OnEnd = Callable[[Any, "BaseException | None"], object]
"""Called with the result (or a stream's last item), and with the error if there was one."""
OnBegin = Callable[[InterceptedCall], "OnEnd | None"]


def intercept(
    recorder: SpanRecorder,
    owner: Any,
    name: str,
    begin: OnBegin,
    is_last: Callable[[Any], bool] = lambda _: False,
) -> None:
    """Replace `owner.name` with a wrapper that calls `begin` before each call.

    `begin` may return a function, which is called when the call ends. A span that `begin` opens is
    current inside the call, and nowhere else. `is_last` recognises a stream's last item, for
    readers that stop there and never close the stream.
    """
    function = getattr(owner, name)
    if getattr(function, "_crewgate_intercepted", False):
        return

    def visit(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _CallInProgress:
        return _CallInProgress(
            recorder, function, InterceptedCall(list(args), kwargs), begin, is_last
        )

    def plain(*args: Any, **kwargs: Any) -> Any:
        return visit(args, kwargs).call()

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await visit(args, kwargs).wait()

    def stream(*args: Any, **kwargs: Any) -> Iterator[Any]:
        yield from visit(args, kwargs).items()

    async def async_stream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with contextlib.aclosing(visit(args, kwargs).async_items()) as items:
            async for item in items:
                yield item

    shapes = (
        (inspect.iscoroutinefunction, awaited),
        (inspect.isgeneratorfunction, stream),
        (inspect.isasyncgenfunction, async_stream),
    )
    wrapper: Any = next((shape for fits, shape in shapes if fits(function)), plain)
    functools.update_wrapper(wrapper, function)._crewgate_intercepted = True  # type: ignore[attr-defined]
    setattr(owner, name, wrapper)


def intercept_in_subclasses(
    recorder: SpanRecorder,
    base: Any,
    names: Sequence[str],
    begin: OnBegin,
    is_last: Callable[[Any], bool] = lambda _: False,
) -> None:
    """Intercept these methods of a base class in every subclass that overrides them."""

    def intercept_overrides(kind: Any) -> None:
        for name in vars(kind).keys() & names:
            intercept(recorder, kind, name, begin, is_last)

    require_attributes(base, *names)
    for_each_subclass(base, intercept_overrides)


def require_attributes(owner: Any, *names: str) -> None:
    """Raise AttributeError if the framework no longer has one of these names.

    Otherwise the work of a renamed method would go untraced, and checks on it would pass.
    """
    for name in names:
        getattr(owner, name)


def for_each_subclass(base: Any, action: Callable[[Any], None]) -> None:
    """Call `action` on every subclass of `base`, including those that are defined later."""

    def descend(kind: Any) -> None:
        for subclass in kind.__subclasses__():
            action(subclass)
            descend(subclass)

    own = vars(base).get("__init_subclass__")

    def init_subclass(kind: Any, /, **kwargs: Any) -> None:
        (own.__get__(None, kind) if own else super(base, kind).__init_subclass__)(**kwargs)
        action(kind)

    descend(base)
    base.__init_subclass__ = classmethod(init_subclass)


def after_init(recorder: SpanRecorder, kind: Any, action: Callable[[Any], None]) -> None:
    """Call `action` on each new instance of the class, once its `__init__` has run."""
    init = kind.__init__

    @functools.wraps(init)
    def initialise(instance: Any, *args: Any, **kwargs: Any) -> None:
        init(instance, *args, **kwargs)
        with recorder.reporting_faults():
            action(instance)

    kind.__init__ = initialise


class _CallInProgress:
    """Runs one intercepted call inside its span, and reports its end exactly once."""

    def __init__(
        self,
        recorder: SpanRecorder,
        function: Callable[..., Any],
        call: InterceptedCall,
        begin: OnBegin,
        is_last: Callable[[Any], bool],
    ) -> None:
        self._recorder, self._is_last = recorder, is_last
        self._position, self._end, self._value = recorder.position, None, None
        with self._inside(), recorder.reporting_faults():
            self._end = begin(call)
        self._start = functools.partial(function, *call.args, **call.kwargs)

    def call(self) -> Any:
        with self._ending(), self._inside():
            self._value = self._start()
        return self._value

    async def wait(self) -> Any:
        with self._ending(), self._inside():
            self._value = await self._start()
        return self._value

    def items(self) -> Iterator[Any]:
        with self._ending(), contextlib.closing(self._start()) as items:
            while True:
                with self._inside():
                    item = next(items, self)
                if item is self:
                    return
                yield self._passing(item)

    async def async_items(self) -> Any:
        with self._ending():
            async with contextlib.aclosing(self._start()) as items:
                while True:
                    with self._inside():
                        item = await anext(items, self)
                    if item is self:
                        return
                    yield self._passing(item)

    def _passing(self, item: Any) -> Any:
        self._value = item
        if self._is_last(item):
            self._finish(None)
        return item

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        with self._recorder.at(self._position):
            yield
            self._position = self._recorder.position

    @contextlib.contextmanager
    def _ending(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._finish(None if isinstance(error, GeneratorExit) else error)
            raise
        self._finish(None)

    def _finish(self, error: BaseException | None) -> None:
        end, self._end = self._end, None
        if end:
            with self._recorder.reporting_faults():
                end(self._value, error)
