from libc.stdint cimport int32_t, int64_t

from gaptree._kernels.cells cimport Cell
from gaptree._kernels.folds cimport Detail, Line

cdef enum:
    SIZE_CLASSES = 33
    TIMELINE_UNIT = 1048576  # switches are kept in fixed point, so threads may add them in any order

ctypedef struct Rules:
    int32_t n_products
    int32_t max_basket  # distinct products in one occasion
    int32_t has_baskets
    int32_t n_periods
    int64_t max_lines  # a household with more is left out
    double max_interval
    double first_period  # time t falls in period floor(t / period_length) - first_period
    double period_length

# What one fold bought of one product. All but `lines` carry the household weights.
ctypedef struct Sales:
    int64_t product
    int64_t lines
    double purchases
    double units
    double revenue

# One product in one period. A switch is dated by its later purchase.
ctypedef struct Activity:
    int64_t lines  # several lines of one product in one occasion count once
    int64_t switches_in
    int64_t switches_out

ctypedef struct Tally:
    int64_t households
    double household_weight
    int64_t occasions
    int64_t pairs
    int64_t long_intervals
    int64_t outsized_households
    int64_t outsized_lines
    int64_t returns  # purchases of a product that the household had left
    int64_t chances_to_return  # at each switch, the products left so far
    int64_t n_cells  # written, or needed when the status is NO_SPACE
    int64_t n_sales
    int64_t culprit  # the household behind BASKET_TOO_LARGE or WEIGHT_VARIES
    int64_t sizes[SIZE_CLASSES]  # households with up to 1, 2, 4, 8, ... lines


cdef int count_fold(
    Line* lines, const Detail* details, int64_t n, const Rules* rules,
    Cell* cells, int64_t capacity, Sales* sales, Activity* timeline, Tally* tally,
) noexcept nogil
