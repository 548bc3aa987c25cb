"""Count the pairs of consecutive occasions in one fold of households."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from gaptree._kernels.cells cimport Cell
from gaptree._kernels.folds cimport Detail, Line
from gaptree._kernels.line_order cimport align_baskets, sort_lines
from gaptree._kernels.status cimport BAD_ARGUMENT, BASKET_TOO_LARGE, NO_MEMORY, NO_SPACE, OK, WEIGHT_VARIES

N_SIZE_CLASSES = SIZE_CLASSES
SWITCH_UNIT = TIMELINE_UNIT

# One product of one occasion, and the occasion that follows. A pair of large baskets stays a few links.
ctypedef struct Link:
    int32_t origin
    uint32_t next_start  # into Walk.bought
    uint32_t household
    uint32_t arrived  # the switch into this product, in fixed point
    uint16_t before  # distinct products in this occasion
    uint16_t after  # and in the next; 0 if there is none
    uint8_t period
    uint8_t next_period
    uint8_t repeated  # the next occasion has this product too

ctypedef struct Product:
    int64_t last_occasion
    int64_t cell  # its latest cell as a destination, plus 1
    uint32_t links

ctypedef struct Walk:
    const Rules* rules
    const Detail* details
    Product* products
    int32_t* bought  # each occasion's distinct products, end to end; each has the link of the same index
    double* weights  # by household
    Link* links
    int64_t n_links
    Sales* sales
    Activity* timeline
    Tally* tally


cdef int link_occasions(Walk* walk, const Line* lines, int64_t n, double weight) noexcept nogil:
    """Walk the lines of one household in one context."""
    cdef const Rules* rules = walk.rules
    cdef int32_t* bought = walk.bought
    cdef int64_t i = 0, k, start, last, before = 0, after, period, kept
    cdef int64_t end = walk.n_links
    cdef int64_t occasion = walk.tally.occasions, first_occasion = occasion + 1
    cdef int64_t seen = 0, returns = 0, chances = 0, repeats = 0, left, pairs = 0
    cdef double time = 0, share
    cdef bint linked, repeated
    cdef int32_t product
    cdef Sales* sales
    cdef Link* link
    cdef Product* products = walk.products
    while i < n:
        occasion += 1
        linked = before > 0 and lines[i].time - time <= rules.max_interval
        time, start = lines[i].time, end
        period = <int64_t>(time / rules.period_length - rules.first_period) if rules.n_periods > 1 else 0
        period = min(max(period, 0), rules.n_periods - 1)
        while i < n and lines[i].time == time:
            product = lines[i].product
            if end == start or bought[end - 1] != product:
                bought[end] = product
                end += 1
            sales = &walk.sales[product]
            sales.lines += 1
            sales.purchases += weight
            sales.units += weight * walk.details[lines[i].row].units if walk.details != NULL else 1
            if walk.details != NULL:
                sales.revenue += weight * walk.details[lines[i].row].revenue
            i += 1
        after = end - start
        if after > rules.max_basket:
            return BASKET_TOO_LARGE
        share = TIMELINE_UNIT / <double>(before * after) if linked else 0
        left, kept = seen - before, 0
        for k in range(start, end):
            last = products[bought[k]].last_occasion
            repeated = (before > 0) & (last == occasion - 1)
            kept += repeated
            returns += (last >= first_occasion) - repeated
            seen += last < first_occasion
            products[bought[k]].last_occasion = occasion
            products[bought[k]].links += 1
            link = &walk.links[k]
            link.origin, link.household, link.period = bought[k], <uint32_t>walk.tally.households, <uint8_t>period
            link.arrived, link.before, link.after = <uint32_t>(share * (before - repeated)), <uint16_t>after, 0
        repeats += kept
        chances += left * (after - kept)
        if linked:
            pairs += 1
            for k in range(start - before, start):
                link = &walk.links[k]
                link.next_start, link.after, link.next_period = <uint32_t>start, <uint16_t>after, <uint8_t>period
                link.repeated = products[bought[k]].last_occasion == occasion
            walk.tally.n_cells += before * after
        before = after
    walk.n_links = end
    walk.tally.occasions = occasion
    walk.tally.pairs += pairs
    walk.tally.long_intervals += occasion - first_occasion - pairs
    if repeats:  # only a household that repeats can show the runs that sorting by product leaves
        walk.tally.returns += returns
        walk.tally.chances_to_return += chances
    return OK


cdef int link_household(Walk* walk, const Line* lines, int64_t n) noexcept nogil:
    cdef const Detail* details = walk.details
    cdef double weight = details[lines[0].row].weight if details != NULL else 1
    cdef int64_t start = 0, stop
    cdef int status, size_class = 0
    while (<int64_t>1 << size_class) < n:
        size_class += 1
    walk.tally.sizes[size_class] += 1
    if n > walk.rules.max_lines:
        walk.tally.outsized_households += 1
        walk.tally.outsized_lines += n
        return OK
    while start < n:
        stop = start if details != NULL else n
        while stop < n and details[lines[stop].row].context == details[lines[start].row].context:
            if details[lines[stop].row].weight != weight:
                return WEIGHT_VARIES
            stop += 1
        status = link_occasions(walk, lines + start, stop - start, weight)
        if status != OK:
            return status
        start = stop
    walk.weights[walk.tally.households] = weight
    walk.tally.households += 1
    walk.tally.household_weight += weight
    return OK


cdef int64_t write_row(Walk* walk, const Link* links, int64_t n, Cell* cells, int64_t n_cells) noexcept nogil:
    """Spread one origin's links, in household order, over its cells. Returns the new number of cells."""
    cdef int64_t i = 0, stop, k, row_start = n_cells
    cdef int32_t origin = links[0].origin, destination
    cdef double leaving, switched, weight, cap
    cdef Activity* activity = walk.timeline + <int64_t>origin * walk.rules.n_periods
    cdef Product* product
    cdef Cell* cell
    cdef bint is_new
    while i < n:
        stop, leaving = i, 0
        while stop < n and links[stop].household == links[i].household:
            activity[links[stop].period].lines += 1
            activity[links[stop].period].switches_in += links[stop].arrived
            if links[stop].after:
                switched = (links[stop].after - links[stop].repeated) / (<double>links[stop].before * links[stop].after)
                leaving += switched
                activity[links[stop].next_period].switches_out += <int64_t>(switched * TIMELINE_UNIT)
            stop += 1
        cap = 1 / max(leaving, 1.0)
        for i in range(i, stop):
            if not links[i].after:
                continue
            weight = walk.weights[links[i].household] / (<double>links[i].before * links[i].after)
            for k in range(links[i].next_start, links[i].next_start + links[i].after):
                destination = walk.bought[k]
                product = &walk.products[destination]
                # Without a branch, which would be a coin toss: the next free cell is readied whether needed or not.
                cells[n_cells] = Cell(origin, destination, 0, 0)
                is_new = product.cell <= row_start
                n_cells += is_new
                product.cell += is_new * (n_cells - product.cell)
                cell = &cells[product.cell - 1]
                cell.weight += weight
                cell.capped += weight * cap
        i = stop
    return n_cells


cdef void write_cells(Walk* walk, Link* by_origin, Cell* cells) noexcept nogil:
    cdef int64_t i, n_cells = 0
    cdef uint32_t start = 0
    cdef Product* product
    for i in range(walk.rules.n_products):
        product = &walk.products[i]
        product.links, start = start, start + product.links
    for i in range(walk.n_links):
        product = &walk.products[walk.links[i].origin]
        by_origin[product.links] = walk.links[i]
        product.links += 1
    start = 0
    for i in range(walk.rules.n_products):
        if walk.products[i].links > start:
            n_cells = write_row(walk, by_origin + start, walk.products[i].links - start, cells, n_cells)
            start = walk.products[i].links
    walk.tally.n_cells = n_cells


cdef int count_sorted(Walk* walk, Line* lines, int64_t n, Cell* cells, int64_t capacity) noexcept nogil:
    cdef int64_t start = 0, stop, n_products = walk.rules.n_products
    cdef int status
    while start < n:
        stop = start
        while stop < n and lines[stop].household == lines[start].household:
            stop += 1
        status = link_household(walk, lines + start, stop - start)
        if status != OK:
            walk.tally.culprit = lines[start].household
            return status
        start = stop
    walk.tally.n_cells = min(walk.tally.n_cells + 1, n_products * n_products + 1)
    if walk.tally.n_cells > capacity:
        return NO_SPACE
    write_cells(walk, <Link*>lines, cells)  # the lines are done with, and a link is no larger than a line
    for start in range(n_products):
        if walk.sales[start].lines:
            walk.sales[start].product = start
            walk.sales[walk.tally.n_sales] = walk.sales[start]
            walk.tally.n_sales += 1
    return OK


cdef int count_fold(
    Line* lines, const Detail* details, int64_t n, const Rules* rules,
    Cell* cells, int64_t capacity, Sales* sales, Activity* timeline, Tally* tally,
) noexcept nogil:
    """Fill `cells`, `sales` (room for every product) and `tally`, and add to `timeline` (products x periods).

    `lines` is used up, and `details` may be NULL. After any status but OK, the timeline holds part of the fold.
    """
    memset(tally, 0, sizeof(Tally))
    if n == 0:
        return OK
    if not (0 < n < (<int64_t>1 << 32) and 0 < rules.n_periods <= 256 and rules.max_basket < 65536):
        return BAD_ARGUMENT
    memset(sales, 0, rules.n_products * sizeof(Sales))
    cdef Line* ordered = <Line*>malloc(n * (sizeof(Line) + sizeof(double) + sizeof(int32_t)))
    cdef Product* products = <Product*>calloc(rules.n_products, sizeof(Product))
    cdef int status = OK if ordered != NULL and products != NULL else NO_MEMORY
    cdef Walk walk
    if status == OK and rules.has_baskets:
        status = align_baskets(lines, details, n)
    if status == OK:
        status = sort_lines(lines, details, n, ordered)
    if status == OK:
        walk = Walk(rules, details, products, NULL, <double*>(ordered + n), <Link*>lines, 0, sales, timeline, tally)
        walk.bought = <int32_t*>(walk.weights + n)
        status = count_sorted(&walk, ordered, n, cells, capacity)
    free(ordered)
    free(products)
    return status


def count(
    Line[::1] lines, Detail[::1] details, const int32_t[::1] codes, Rules rules,
    Cell[::1] cells, Sales[::1] sales, int64_t[:, :, ::1] timeline, uint8_t[::1] tally,
):
    """`count_fold`, after renumbering the products by `codes`."""
    cdef const Detail* first_detail = NULL if details is None else &details[0]
    cdef int64_t i
    cdef int status
    with nogil:
        for i in range(lines.shape[0]):
            lines[i].product = codes[lines[i].product]
        status = count_fold(
            &lines[0], first_detail, lines.shape[0], &rules,
            &cells[0], cells.shape[0], &sales[0], <Activity*>&timeline[0, 0, 0], <Tally*>&tally[0],
        )
    return status
