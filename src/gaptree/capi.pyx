"""The public compiled surface: the package's own kernels behind flat signatures."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcpy

from gaptree._kernels.cells cimport Cell, Part, sum_cells
from gaptree._kernels.entropy cimport Matrix, order_attributes
from gaptree._kernels.folds cimport FOLDS, Detail, Line, Log, ShortLine, are_short, deal_lines
from gaptree._kernels.gap_law cimport largest_gap_pvalues
from gaptree._kernels.null_model cimport CountExceedances, NullModel
from gaptree._kernels.pairs cimport Activity, Amounts, Hand, Output, Rules, Sales, Tally, count_folds
from gaptree._kernels.status cimport BAD_ARGUMENT, NO_MEMORY, NO_SPACE, OK

from gaptree import _limits
from gaptree._kernels import vector


cdef extern from "include/gaptree.h":
    int GAPTREE_API_VERSION
    ctypedef struct gaptree_api:
        pass


cdef extern from *:
    """
    /* Assigned in C, so that the compiler checks every signature against the header. */
    #define gaptree_fill(table, a, b, c, d, e) do { gaptree_api filled = {a, b, c, d, e}; *(table) = filled; } while (0)
    """
    void gaptree_fill(gaptree_api* table, ...)


cdef CountExceedances count_exceedances = <CountExceedances><size_t>vector.null_gaps.ADDRESS
cdef int32_t max_basket = _limits.BASKET_PRODUCTS


cdef int api_version() noexcept nogil:
    return GAPTREE_API_VERSION


cdef int null_gaps(
    int64_t n, int64_t examined, double width, const double* noise, const double* centre, const double* spread,
    const double* thresholds, int64_t n_thresholds, uint64_t seed, int64_t first_sample, int64_t n_samples,
    int64_t* hits,
) noexcept nogil:
    if thresholds == NULL or hits == NULL:
        return BAD_ARGUMENT
    cdef NullModel model = NullModel(n, examined, width, 0, noise, 0)
    return count_exceedances(&model, centre, spread, thresholds, n_thresholds, seed, first_sample, n_samples, hits)


cdef int gap_law(int64_t n, int64_t examined, const double* gaps, int64_t n_gaps, double* pvalues) noexcept nogil:
    if gaps == NULL or pvalues == NULL:
        return BAD_ARGUMENT
    return largest_gap_pvalues(n, examined, gaps, n_gaps, pvalues)


cdef int entropy_order(
    int32_t n_products, const int64_t* row_starts, const int32_t* destinations, const double* counts,
    int32_t n_attributes, const int32_t* states, int32_t n_levels,
    int32_t* partitions, int32_t* order, double* raw, double* adjusted,
) noexcept nogil:
    if not (row_starts and destinations and counts and states and partitions and order and raw and adjusted):
        return BAD_ARGUMENT
    cdef int32_t i
    for i in range(n_products):
        if not 0 <= row_starts[i] <= row_starts[i + 1]:
            return BAD_ARGUMENT
    cdef Matrix matrix = Matrix(n_products, row_starts, destinations, counts)
    return order_attributes(&matrix, n_attributes, states, n_levels, partitions, order, raw, adjusted)


cdef bint is_countable(const Log* log, int32_t n_products) noexcept nogil:
    cdef int64_t i
    if log.n_lines < 0 or n_products < 1 or not (log.household and log.time and log.product):
        return False
    for i in range(log.n_lines):
        if not (0 <= log.product[i] < n_products and -INFINITY < log.time[i] < INFINITY):
            return False
        if log.weight != NULL and not 0 < log.weight[i] < INFINITY:
            return False
    return True


cdef int count_hand(const Hand* hand, const Rules* rules, Cell** owned, Part* parts) noexcept nogil:
    """Each fold's cells follow the last's, in blocks that go in `owned`."""
    cdef int64_t n_lines = hand.starts[FOLDS]
    cdef Activity* timeline = <Activity*>calloc(rules.n_products, sizeof(Activity) + sizeof(Amounts) + sizeof(Sales))
    if timeline == NULL:
        return NO_MEMORY
    cdef Amounts* amounts = <Amounts*>(timeline + rules.n_products)
    cdef Tally tally
    cdef Output out = Output(NULL, 0, NULL, NULL, NULL, timeline)
    cdef int fold = 0, status = OK
    tally.n_cells = 0
    while fold < FOLDS and status == OK:
        if out.room <= tally.n_cells:
            out.room = max(n_lines // 4, 4 * tally.n_cells) + 1
            out.cells = owned[fold] = <Cell*>realloc(owned[fold], out.room * sizeof(Cell))
        parts[fold].start, out.tally, out.sales = out.cells, &tally, <Sales*>(amounts + rules.n_products)
        out.amounts = amounts if hand.details != NULL else NULL
        status = count_folds(hand, 1, fold, fold + 1, NULL, rules, &out) if out.cells != NULL else NO_MEMORY
        parts[fold].stop = out.cells
        fold += status == OK
        status = OK if status == NO_SPACE else status
    free(timeline)
    return status


cdef int write_rows(
    Part* parts, int32_t n_products, int64_t capacity, int64_t* row_starts, int32_t* destinations, double* counts,
) noexcept nogil:
    cdef int64_t i, room = 0
    for i in range(FOLDS):
        room += parts[i].stop - parts[i].start
    room = min(room, <int64_t>n_products * n_products) + 1
    cdef double* weights = <double*>malloc(room * (2 * sizeof(double) + sizeof(int32_t)))
    if weights == NULL:
        return NO_MEMORY
    cdef int32_t* columns = <int32_t*>(weights + 2 * room)
    cdef int status = sum_cells(
        parts, FOLDS, 0, n_products, n_products, row_starts + 1, columns, weights, weights + room
    )
    row_starts[0] = 0
    for i in range(n_products if status == OK else 0):
        row_starts[i + 1] += row_starts[i]
    if status == OK and row_starts[n_products] > capacity:
        status = NO_SPACE
    if status == OK and row_starts[n_products]:
        memcpy(destinations, columns, row_starts[n_products] * sizeof(int32_t))
        memcpy(counts, weights, row_starts[n_products] * sizeof(double))
    free(weights)
    return status


cdef int count_pairs(
    int64_t n_lines, const int64_t* household, const double* time, const int32_t* product,
    const int64_t* basket, const int64_t* context, const double* weight, int32_t n_products, double max_interval,
    int64_t capacity, int64_t* row_starts, int32_t* destinations, double* counts,
) noexcept nogil:
    cdef Log log = Log(n_lines, household, time, product, basket, context, weight, NULL, NULL)
    if not (is_countable(&log, n_products) and max_interval >= 0 and row_starts):
        return BAD_ARGUMENT
    if capacity > 0 and not (destinations and counts):
        return BAD_ARGUMENT
    cdef bint has_details = basket or context or weight
    cdef bint is_short = are_short(time, n_lines)
    cdef size_t line_size = sizeof(ShortLine) if is_short else sizeof(Line)
    cdef char* lines = <char*>malloc((n_lines + 1) * (line_size + has_details * sizeof(Detail)))
    if lines == NULL:
        return NO_MEMORY
    cdef Detail* details = <Detail*>(lines + n_lines * line_size) if has_details else NULL
    cdef Rules rules = Rules(n_products, max_basket, basket != NULL, 1, INT64_MAX, max_interval, 0, INFINITY)
    cdef int64_t starts[FOLDS + 1]
    cdef Part parts[FOLDS]
    cdef Cell* owned[FOLDS]
    cdef int fold
    for fold in range(FOLDS):
        owned[fold] = NULL
    deal_lines(&log, is_short, lines, details, starts, NULL)
    cdef Hand hand = Hand(is_short, lines, details, &starts[0])
    cdef int status = count_hand(&hand, &rules, owned, parts)
    if status == OK:
        status = write_rows(parts, n_products, capacity, row_starts, destinations, counts)
    for fold in range(FOLDS):
        free(owned[fold])
    free(lines)
    return status


cdef gaptree_api table
gaptree_fill(&table, api_version, null_gaps, gap_law, count_pairs, entropy_order)
TABLE = PyCapsule_New(&table, "gaptree.capi.TABLE", NULL)
API_VERSION = GAPTREE_API_VERSION
