"""Keeping what has been worked out from an object, once for all the threads that share it."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import cachetools
from cachetools.keys import methodkey

P = ParamSpec("P")
T = TypeVar("T")
Owner = TypeVar("Owner")


def cached(size: int = 1) -> Callable[[Callable[Concatenate[Owner, P], T]], Callable[Concatenate[Owner, P], T]]:
    """Keep the last `size` results with the function's first argument, so that they are freed with it.

    Threads that ask for one result at once wait for one computation. Callers must not change what they are given.
    """

    def decorate(function: Callable[Concatenate[Owner, P], T]) -> Callable[Concatenate[Owner, P], T]:
        @wraps(function)
        def call(owner: Owner, /, *arguments: P.args, **options: P.kwargs) -> T:
            caches = vars(owner).setdefault("_caches", _Caches())
            if function not in caches:
                results: cachetools.LRUCache[Any, T] = cachetools.LRUCache(size)
                keep = cachetools.cached(results, methodkey, condition=threading.Condition())
                caches.setdefault(function, keep(function))
            return caches[function](owner, *arguments, **options)

        return call

    return decorate


class _Caches(dict[Callable[..., Any], Callable[..., Any]]):
    """A copy or a pickle of their owner starts with none, since locks cannot be copied."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Caches, ()
