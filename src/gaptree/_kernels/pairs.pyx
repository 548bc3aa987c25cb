"""Count the pairs of consecutive occasions, one fold of households at a time.

Within a fold, its products are numbered from 0, so that a product it lacks costs only a step of that numbering.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from gaptree._kernels.cache cimport prefetch
from gaptree._kernels.cells cimport Cell
from gaptree._kernels.folds cimport Detail, Line, ShortLine
from gaptree._kernels.line_order cimport align_baskets, sort_lines
from gaptree._kernels.status cimport BAD_ARGUMENT, BASKET_TOO_LARGE, NO_MEMORY, NO_SPACE, OK, WEIGHT_VARIES

N_SIZE_CLASSES = SIZE_CLASSES
SWITCH_UNIT = TIMELINE_UNIT

cdef enum:
    AHEAD = 48  # visits between asking for a part of the timeline and using it

# The pairs from one product of an occasion to all of the next. A pair of large baskets stays a few links.
ctypedef struct Link:
    double weight  # of each pair
    double capped
    uint32_t next  # the next occasion's product if it has one, or else where they start in Walk.bought
    uint32_t after  # distinct products in the next occasion; 0 if there is none

# One product of one occasion.
ctypedef struct Visit:
    uint32_t arrived  # the switch into this product, in fixed point
    uint32_t left  # and out of it
    uint32_t period
    uint32_t next_period

ctypedef struct Product:
    double leaving  # the switches out of it by the household in hand
    int64_t cell  # its latest cell as a destination, plus 1
    uint32_t last_occasion
    uint32_t first_link
    uint32_t stop_link
    uint32_t lines

ctypedef struct Walk:
    const Rules* rules
    const Detail* details
    Product* products
    int32_t* codes  # each product's code in the whole log
    int32_t n_products
    int32_t* bought  # each occasion's distinct products, end to end
    int64_t n_bought
    Visit* visits  # one for each of `bought`
    Link* own_links  # the household's, one for each of bought[first_bought:]
    int64_t first_bought
    Link* links  # everyone's, by product
    Output* out

# The occasions of one household in one context, so far.
ctypedef struct Chain:
    double weight
    int64_t first_occasion
    int64_t occasion
    int64_t seen  # distinct products
    int64_t returns
    int64_t chances
    int64_t repeats
    int64_t pairs
    int64_t n_cells


cdef inline void add_occasion(
    const Walk* walk, Chain* chain, int64_t start, int64_t before, int64_t after, bint linked, uint32_t period,
) noexcept nogil:
    """It has `after` products from bought[start] on, and the `before` of the last occasion precede them."""
    cdef Product* products = walk.products
    cdef const int32_t* bought = walk.bought + start
    cdef Visit* visits = walk.visits + start
    cdef Link* links = walk.own_links + (start - walk.first_bought)
    cdef double switching, share = 1 / <double>(before * after) if linked else 0
    cdef int64_t k, last, left = chain.seen - before, kept = 0
    cdef bint repeated
    chain.occasion += 1
    for k in range(after):
        last = products[bought[k]].last_occasion
        repeated = (before > 0) & (last == chain.occasion - 1)
        kept += repeated
        chain.returns += (last >= chain.first_occasion) - repeated
        chain.seen += last < chain.first_occasion
        products[bought[k]].last_occasion = <uint32_t>chain.occasion
        visits[k] = Visit(<uint32_t>(share * TIMELINE_UNIT * (before - repeated)), 0, period, period)
        links[k] = Link(0, 0, 0, 0)
    chain.repeats += kept
    chain.chances += left * (after - kept)
    if not linked:
        return
    chain.pairs += 1
    chain.n_cells += before * after
    for k in range(-before, 0):
        switching = share * (after - (products[bought[k]].last_occasion == chain.occasion))
        products[bought[k]].leaving += switching
        visits[k].left, visits[k].next_period = <uint32_t>(switching * TIMELINE_UNIT), period
        links[k] = Link(chain.weight * share, 0, <uint32_t>(bought[0] if after == 1 else start), <uint32_t>after)


cdef int link_occasions(Walk* shared, const Line* lines, int64_t n, double weight) noexcept nogil:
    """Walk the lines of one household in one context."""
    cdef Walk walk = shared[0]  # a copy, which the compiler can keep in registers
    cdef Rules rules = walk.rules[0]
    cdef Tally* tally = walk.out.tally
    cdef Chain chain = Chain(weight, tally.occasions + 1, tally.occasions, 0, 0, 0, 0, 0, 0)
    cdef int64_t i = 0, start, before = 0, period, end = walk.n_bought
    cdef double time = 0
    cdef bint linked
    while i < n:
        linked = before > 0 and lines[i].time - time <= rules.max_interval
        time, start = lines[i].time, end
        period = min(max(<int64_t>(time / rules.period_length - rules.first_period), 0), rules.n_periods - 1)
        while True:
            if end == start or walk.bought[end - 1] != lines[i].product:
                walk.bought[end] = lines[i].product
                end += 1
            walk.products[lines[i].product].lines += 1
            i += 1
            if i == n or lines[i].time != time:
                break
        if linked and before == 1 and end - start == 1:  # the usual case, which compiles to far less
            add_occasion(&walk, &chain, start, 1, 1, True, <uint32_t>period)
        elif end - start <= rules.max_basket:
            add_occasion(&walk, &chain, start, before, end - start, linked, <uint32_t>period)
        else:
            return BASKET_TOO_LARGE
        before = end - start
    shared.n_bought, tally.occasions = end, chain.occasion
    tally.pairs += chain.pairs
    tally.n_cells += chain.n_cells
    tally.long_intervals += chain.occasion - chain.first_occasion - chain.pairs
    if chain.repeats:  # only a household that repeats can show the runs that sorting by product leaves
        tally.returns += chain.returns
        tally.chances_to_return += chain.chances
    return OK


cdef void file_links(Walk* walk) noexcept nogil:
    """Cap the household's switches out of each product at 1, and put its links with their products."""
    cdef const int32_t* bought = walk.bought + walk.first_bought
    cdef int64_t k, n = walk.n_bought - walk.first_bought
    cdef Product* product
    cdef Link link
    for k in range(n):
        product, link = &walk.products[bought[k]], walk.own_links[k]
        link.capped = link.weight * (1 / max(product.leaving, 1.0))
        walk.links[product.stop_link] = link
        product.stop_link += link.after > 0
    for k in range(n):
        walk.products[bought[k]].leaving = 0
    walk.first_bought = walk.n_bought


cdef void add_visits(const Walk* walk) noexcept nogil:
    cdef const Visit* visits = walk.visits
    cdef const int32_t* bought = walk.bought
    cdef int64_t k, later, n = walk.n_bought, n_periods = walk.rules.n_periods
    cdef Activity* timeline = walk.out.timeline
    cdef Activity* activity
    for k in range(n):
        later = min(k + AHEAD, n - 1)
        activity = timeline + walk.codes[bought[later]] * n_periods
        prefetch(&activity[visits[later].period].switches_in)
        prefetch(&activity[visits[later].next_period].switches_out)
        activity = timeline + walk.codes[bought[k]] * n_periods
        activity[visits[k].period].lines += 1
        activity[visits[k].period].switches_in += visits[k].arrived
        activity[visits[k].next_period].switches_out += visits[k].left


cdef int link_household(Walk* walk, const Line* lines, int64_t n) noexcept nogil:
    cdef const Detail* details = walk.details
    cdef Tally* tally = walk.out.tally
    cdef double weight = details[lines[0].row].weight if details != NULL else 1
    cdef int64_t start = 0, stop
    cdef int status, size_class = 0
    cdef Amounts* amounts
    while (<int64_t>1 << size_class) < n:
        size_class += 1
    tally.sizes[size_class] += 1
    if n > walk.rules.max_lines:
        tally.outsized_households += 1
        tally.outsized_lines += n
        return OK
    while start < n:
        stop = start if details != NULL else n
        while stop < n and details[lines[stop].row].context == details[lines[start].row].context:
            if details[lines[stop].row].weight != weight:
                return WEIGHT_VARIES
            amounts = &walk.out.amounts[lines[stop].product]
            amounts.purchases += weight
            amounts.units += weight * details[lines[stop].row].units
            amounts.revenue += weight * details[lines[stop].row].revenue
            stop += 1
        status = link_occasions(walk, lines + start, stop - start, weight)
        if status != OK:
            return status
        start = stop
    file_links(walk)
    tally.households += 1
    tally.household_weight += weight
    return OK


cdef int64_t write_row(Walk* walk, int32_t origin, Cell* cells, int64_t n_cells) noexcept nogil:
    """Spread one origin's links, in household order, over its cells. Returns the new number of cells."""
    cdef const Link* links = walk.links + walk.products[origin].first_link
    cdef int64_t i, k, row_start = n_cells, n = walk.products[origin].stop_link - walk.products[origin].first_link
    cdef int32_t destination, code = walk.codes[origin]
    cdef const int32_t* following
    cdef Product* product
    cdef Cell* cell
    cdef bint is_new
    for i in range(n):
        following = <const int32_t*>&links[i].next if links[i].after == 1 else walk.bought + links[i].next
        for k in range(links[i].after):
            destination = following[k]
            product = &walk.products[destination]
            # Without a branch, which would be a coin toss: the next free cell is readied whether needed or not.
            cells[n_cells] = Cell(code, walk.codes[destination], 0, 0)
            is_new = product.cell <= row_start
            n_cells += is_new
            product.cell += is_new * (n_cells - product.cell)
            cell = &cells[product.cell - 1]
            cell.weight += links[i].weight
            cell.capped += links[i].capped
    return n_cells


cdef void write_fold(Walk* walk) noexcept nogil:
    cdef Output* out = walk.out
    cdef int64_t n_cells = 0, n_sales = 0
    cdef int32_t product
    for product in range(walk.n_products):
        if walk.products[product].lines:  # else only outsized households bought it
            n_cells = write_row(walk, product, out.cells, n_cells)
            out.sales[n_sales] = Sales(walk.codes[product], walk.products[product].lines)
            if out.amounts != NULL:
                out.amounts[n_sales] = out.amounts[product]
            n_sales += 1
    out.tally.n_cells, out.tally.n_sales = n_cells, n_sales
    out.cells += n_cells
    out.room -= n_cells
    out.sales += n_sales
    if out.amounts != NULL:
        out.amounts += n_sales


cdef int count_sorted(Walk* walk, const Line* lines, int64_t n) noexcept nogil:
    cdef Tally* tally = walk.out.tally
    cdef int64_t start = 0, stop
    cdef int status
    if walk.out.amounts != NULL:
        memset(walk.out.amounts, 0, walk.n_products * sizeof(Amounts))
    walk.n_bought = walk.first_bought = 0
    while start < n:
        stop = start
        while stop < n and lines[stop].household == lines[start].household:
            stop += 1
        status = link_household(walk, lines + start, stop - start)
        if status != OK:
            tally.culprit = lines[start].household
            return status
        start = stop
    tally.n_cells = min(tally.n_cells, <int64_t>walk.n_products * walk.n_products) + 1
    if tally.n_cells > walk.out.room:
        return NO_SPACE
    add_visits(walk)
    write_fold(walk)
    return OK


cdef void number_products(Walk* walk, Line* lines, int64_t n, const int32_t* codes, uint32_t* numbers) noexcept nogil:
    """Renumber the lines' products in the order of their `codes`, and give each room for its links."""
    cdef int64_t i
    cdef int32_t product, count = 0
    cdef uint32_t start = 0
    memset(numbers, 0, walk.rules.n_products * sizeof(uint32_t))
    for i in range(n):
        product = lines[i].product = codes[lines[i].product] if codes != NULL else lines[i].product
        numbers[product] += 1
    for product in range(walk.rules.n_products):
        walk.codes[count] = product
        count += numbers[product] > 0
    for product in range(count):
        walk.products[product] = Product(0, 0, 0, start, start, 0)
        start += numbers[walk.codes[product]]
        numbers[walk.codes[product]] = product
    for i in range(n):
        lines[i].product = numbers[lines[i].product]
    walk.n_products = count


cdef int64_t gather(const Hand* hands, int64_t n_hands, int fold, Line* lines, Detail* details) noexcept nogil:
    """The fold's number of lines. They are copied out unless `lines` is NULL."""
    cdef const ShortLine* short_lines
    cdef int64_t i, k, start, size, n = 0
    for k in range(n_hands):
        start, size = hands[k].starts[fold], hands[k].starts[fold + 1] - hands[k].starts[fold]
        if lines != NULL and hands[k].is_short:
            short_lines = <const ShortLine*>hands[k].lines + start
            for i in range(size):
                lines[n + i] = Line(short_lines[i].household, short_lines[i].time, short_lines[i].product, 0)
        elif lines != NULL:
            memcpy(lines + n, <const Line*>hands[k].lines + start, size * sizeof(Line))
        if details != NULL:
            memcpy(details + n, hands[k].details + start, size * sizeof(Detail))
        n += size
    return n


cdef int count_folds(
    const Hand* hands, int64_t n_hands, int first, int stop, const int32_t* codes, const Rules* rules, Output* out,
) noexcept nogil:
    """Count folds first:stop, whose products `codes` renumbers unless it is NULL.

    On failure `out.tally` is at the fold to blame, and after NO_SPACE the count can go on from there.
    """
    cdef int fold, status = OK
    cdef int64_t n, most = 0, n_details
    for fold in range(first, stop):
        most = max(most, gather(hands, n_hands, fold, NULL, NULL))
    if not (most < (<int64_t>1 << 32) and rules.n_periods > 0):
        return BAD_ARGUMENT
    cdef int64_t n_products = min(most, <int64_t>rules.n_products) + 1
    cdef size_t by_line = sizeof(Line) + 2 * sizeof(Link) + sizeof(Visit) + sizeof(int32_t)
    n_details = most if out.amounts != NULL else 0
    cdef Line* ordered = <Line*>malloc(
        most * by_line + n_details * sizeof(Detail) + n_products * (sizeof(Product) + 4) + 4 * <size_t>rules.n_products
    )
    if ordered == NULL:
        return NO_MEMORY
    cdef Walk walk
    walk.rules, walk.out, walk.links = rules, out, <Link*>(ordered + most)
    cdef Line* lines = <Line*>walk.links  # they are used up before the first link is filed
    cdef Detail* details = <Detail*>(walk.links + most)
    walk.own_links = <Link*>(details + n_details)
    walk.products = <Product*>(walk.own_links + most)
    walk.visits = <Visit*>(walk.products + n_products)
    walk.bought = <int32_t*>(walk.visits + most)
    walk.codes = walk.bought + most
    walk.details = details = details if n_details else NULL
    for fold in range(first, stop):
        memset(out.tally, 0, sizeof(Tally))
        n = gather(hands, n_hands, fold, lines, details)
        if n:
            number_products(&walk, lines, n, codes, <uint32_t*>(walk.codes + n_products))
            status = align_baskets(lines, details, n) if rules.has_baskets else OK
            status = status or sort_lines(lines, details, n, ordered)
            status = status or count_sorted(&walk, ordered, n)
        if status != OK:
            break
        out.tally += 1
    free(ordered)
    return status


def count(
    given, int first, int stop, const int32_t[::1] codes, Rules rules,
    Cell[::1] cells, Sales[::1] sales, Amounts[::1] amounts, uint8_t[::1] tallies, int64_t[:, :, ::1] timeline,
):
    """`count_folds` on hands that are not empty. Returns the status, and how many folds are done."""
    cdef Tally* first_tally = <Tally*>&tallies[0]
    cdef Output out = Output(&cells[0], cells.shape[0], &sales[0], NULL, first_tally, <Activity*>&timeline[0, 0, 0])
    cdef Hand* hands = <Hand*>malloc((len(given) + 1) * sizeof(Hand))
    cdef const uint8_t[::1] lines, details  # as bytes, since describing a record costs NumPy microseconds
    cdef const int64_t[::1] starts
    cdef int64_t k, n_hands = len(given)
    cdef int status
    if hands == NULL:
        return NO_MEMORY, 0
    if amounts is not None:
        out.amounts = &amounts[0]
    try:
        for k in range(n_hands):
            is_short, lines, details, starts = given[k]
            hands[k] = Hand(is_short, &lines[0], NULL, &starts[0])
            if details is not None:
                hands[k].details = <const Detail*>&details[0]
        with nogil:
            status = count_folds(hands, n_hands, first, stop, &codes[0], &rules, &out)
    finally:
        free(hands)
    return status, out.tally - first_tally
