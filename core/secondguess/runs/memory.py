"""Keeping what has been worked out from a run, once for all the threads that share it."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Owner = TypeVar("Owner")


class shared_property(cached_property[T]):
    """Threads that ask at once wait for one answer. They wait for nothing else: not another property or object."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        known, name = vars(instance), self.attrname or ""
        with known.setdefault(f"_{name}_lock", _Lock()):
            if name not in known:
                known[name] = self.func(instance)
        return known[name]


def remembered(most: int = 1) -> Callable[[Callable[Concatenate[Owner, P], T]], Callable[Concatenate[Owner, P], T]]:
    """The last `most` answers are kept with the first argument, and go when it does. Callers must not change them."""

    def decorate(function: Callable[Concatenate[Owner, P], T]) -> Callable[Concatenate[Owner, P], T]:
        name = f"_{function.__module__}.{function.__name__}"

        @wraps(function)
        def recall(owner: Owner, /, *arguments: P.args, **options: P.kwargs) -> T:
            answers, key = vars(owner).setdefault(name, OrderedDict()), (arguments, tuple(options.items()))
            with vars(owner).setdefault(f"{name}_lock", _Lock()):
                if key not in answers:
                    answers[key] = function(owner, *arguments, **options)
                answers.move_to_end(key)
                if len(answers) > most:
                    answers.popitem(last=False)
                return answers[key]

        return recall

    return decorate


class _Lock:
    """Unlike a plain one, it lets its owner be copied and pickled."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Lock, ()
