"""Call the public compiled API, for the tests and the benchmarks."""

import ctypes

import numpy as np

from gaptree import capi


def call(name, *arguments):
    """Returns the status. Python numbers are int64 or double, and arrays are pointers."""
    capsule, api = ctypes.py_object(capi.__pyx_capi__[name]), ctypes.pythonapi
    api.PyCapsule_GetName.restype, api.PyCapsule_GetPointer.restype = ctypes.c_char_p, ctypes.c_void_p
    kinds = [{int: ctypes.c_int64, float: ctypes.c_double}.get(type(value), ctypes.c_void_p) for value in arguments]
    function = ctypes.CFUNCTYPE(ctypes.c_int, *kinds)(api.PyCapsule_GetPointer(capsule, api.PyCapsule_GetName(capsule)))
    return function(*(value.ctypes.data if isinstance(value, np.ndarray) else value for value in arguments))
