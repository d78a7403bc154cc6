"""Write Thalweg plugins in Python.

Subclass Model, Solver, Data or Metric in a file named plugin.py, and name its folder in a plugin block.
"""

from .blocks import Data, Description, Metric, Result, SettingError, Solver
from .call import Cancelled, Context
from .data import UNKNOWN_LENGTH, Array, Dataset, Ref, Variable
from .equations import Axis, Boundary, Domain, Equation, Expression, Problem, Unknown
from .model import Model
from .server import serve
from .settings import ModelRef, setting

__all__ = [
    "UNKNOWN_LENGTH",
    "Array",
    "Axis",
    "Boundary",
    "Cancelled",
    "Context",
    "Data",
    "Dataset",
    "Description",
    "Domain",
    "Equation",
    "Expression",
    "Metric",
    "Model",
    "ModelRef",
    "Problem",
    "Ref",
    "Result",
    "SettingError",
    "Solver",
    "Unknown",
    "Variable",
    "serve",
    "setting",
]
