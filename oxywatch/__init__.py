"""A real-time monitor of oxygen supply and demand for children.

    result = oxywatch.score(frame)
    result.minutes, result.alerts, result.plot()

Each name is imported when it is first used, so that importing the package costs nothing.
"""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` for it would be most of the cost

if TYPE_CHECKING:
    from oxywatch.api.predicting import predict_balance, predict_garix, predict_glenn, predict_vq
    from oxywatch.api.scoring import Result, plot, score
    from oxywatch.api.simulating import simulate
    from oxywatch.api.training import fit, validate
    from oxywatch.errors import InputError

__all__ = [
    "InputError", "Result", "fit", "plot", "predict_balance", "predict_garix", "predict_glenn",
    "predict_vq", "score", "simulate", "validate",
]  # fmt: skip

_HOMES = {
    "errors": ("InputError",),
    "api.predicting": ("predict_balance", "predict_garix", "predict_glenn", "predict_vq"),
    "api.scoring": ("Result", "plot", "score"),
    "api.simulating": ("simulate",),
    "api.training": ("fit", "validate"),
}

# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"oxywatch.{home}"), name)
        raise AttributeError(f"module 'oxywatch' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
