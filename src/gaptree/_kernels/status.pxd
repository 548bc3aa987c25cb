# What every kernel returns. include/gaptree.h and status.py repeat the values; a test keeps them equal.
cdef enum Status:
    OK = 0
    BAD_ARGUMENT = 1
    NO_MEMORY = 2
    NO_SPACE = 3  # an output buffer is too small; the kernel reports the size it needs
    BASKET_TOO_LARGE = 4
    WEIGHT_VARIES = 5
