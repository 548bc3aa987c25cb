from libc.stdint cimport int32_t, int64_t, uint32_t

from gaptree._kernels.cells cimport Cell
from gaptree._kernels.folds cimport Detail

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

# Lines sorted by fold: the k-th fold in hand is starts[k]:starts[k + 1]. `details` may be NULL.
ctypedef struct Hand:
    bint is_short
    const void* lines  # of ShortLine or Line
    const Detail* details
    const int64_t* starts

# What one fold bought of one product.
ctypedef struct Sales:
    int32_t product
    uint32_t lines

# The rest of it, where the log has details. All carry the household weights.
ctypedef struct Amounts:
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

# Each fold's results follow the last's, and the pointers advance. Sales need room for each fold's distinct products.
ctypedef struct Output:
    Cell* cells
    int64_t room  # for cells
    Sales* sales
    Amounts* amounts  # NULL without details
    Tally* tally
    Activity* timeline  # products x periods, added to


cdef int count_folds(
    const Hand* hands, int64_t n_hands, int first, int stop, const int32_t* codes, const Rules* rules, Output* out,
) noexcept nogil
